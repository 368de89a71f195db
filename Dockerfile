FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION=devel
RUN GOOS=$TARGETOS GOARCH=$TARGETARCH make bin/rollstamp-server VERSION=$VERSION

FROM scratch
COPY --from=build /src/bin/rollstamp-server /rollstamp-server
USER 65532:65532
ENTRYPOINT ["/rollstamp-server"]
