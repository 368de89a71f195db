ARG BUILD_IMAGE=golang:1.26
ARG RUNTIME_IMAGE=scratch

FROM --platform=$BUILDPLATFORM $BUILD_IMAGE AS build
WORKDIR /src
COPY go.mod go.sum ./
# Exec form, so that the build image needs Go and no shell.
RUN ["go", "mod", "download"]
COPY . .
ARG TARGETOS
ARG TARGETARCH
ARG VERSION=devel
ENV CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH
ENV GOFLAGS="-trimpath '-ldflags=-s -w -X github.com/rollstamp/rollstamp/internal/version.release=$VERSION'"
RUN ["go", "build", "-o", "/rollstamp-server", "./cmd/rollstamp-server"]

FROM $RUNTIME_IMAGE
COPY --from=build /rollstamp-server /rollstamp-server
USER 65532:65532
ENTRYPOINT ["/rollstamp-server"]
