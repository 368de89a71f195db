# docker buildx build --platform linux/amd64,linux/arm64 --push -t REGISTRY/rollstamp:VERSION .
ARG RUNTIME_IMAGE=scratch
FROM $RUNTIME_IMAGE
ARG TARGETOS
ARG TARGETARCH
COPY $TARGETOS/$TARGETARCH/rollstamp-server /rollstamp-server
USER 65532:65532
ENTRYPOINT ["/rollstamp-server"]
