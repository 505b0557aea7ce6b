FROM golang:1.27 AS build
WORKDIR /src
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags '-s -w' -o /sluice ./cmd/sluice && mkdir -m 700 /data

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /sluice /usr/bin/sluice
COPY --from=build --chown=65532:65532 /data /data
USER 65532:65532
# There is no VOLUME line, since an anonymous volume is lost with its container.
# There is no /tmp either, and an upload is checked in a temporary file.
ENV SLUICE_DB=/data/sluice.db SLUICE_LISTEN=:8080 SLUICE_REQUIRE_VOLUME=true TMPDIR=/data
EXPOSE 8080
ENTRYPOINT ["/usr/bin/sluice"]
CMD ["serve"]
