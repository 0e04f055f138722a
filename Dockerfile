FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION=dev
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
      go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /pledger ./cmd/pledger \
 && mkdir /data

# Holds root certificates and time zones, and no shell.
FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /pledger /usr/local/bin/pledger
# A new named volume takes its owner from this folder.
COPY --from=build --chown=65532:65532 /data /data
USER 65532:65532
# The views port stays on loopback until PLEDGER_VIEWS_ADDR and PLEDGER_API_TOKEN open it.
ENV PLEDGER_DATA_DIR=/data PLEDGER_INGEST_ADDR=0.0.0.0:8080
VOLUME /data
EXPOSE 8080 8081
HEALTHCHECK --interval=10s --timeout=5s --start-period=5m CMD ["pledger", "ready", "--url", "http://127.0.0.1:8081"]
ENTRYPOINT ["pledger"]
CMD ["serve"]
