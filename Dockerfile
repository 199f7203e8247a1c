FROM --platform=$BUILDPLATFORM golang:1.26-trixie AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /out/kurier ./cmd/kurier

# The image has no PostgreSQL, so it needs KURIER_DATABASE_URL and KURIER_ENCRYPTION_KEY.
FROM gcr.io/distroless/static-debian13:nonroot
COPY --from=build /out/kurier /usr/local/bin/kurier
USER 65532:65532
ENV KURIER_LISTEN=:8080
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s CMD ["kurier", "ready"]
ENTRYPOINT ["kurier"]
CMD ["serve"]
