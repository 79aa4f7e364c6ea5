# docker build -t rowdrift .
# docker run --rm -p 9757:9757 rowdrift demo
ARG BUILD_IMAGE=rust:1.95-bookworm
ARG RUNTIME_IMAGE=debian:bookworm-slim

FROM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked --bin rowdrift \
    && install -d /state

FROM ${RUNTIME_IMAGE}
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
COPY --from=build /src/target/release/rowdrift /usr/local/bin/rowdrift
COPY --from=build --chown=65532:65532 /state /var/lib/rowdrift

# Mount the configuration at /etc/rowdrift, and give it `state: sqlite:///var/lib/rowdrift/rowdrift.db`.
ENV ROWDRIFT_CONFIG=/etc/rowdrift/rowdrift.yaml \
    ROWDRIFT_LISTEN=0.0.0.0:9757
USER 65532:65532
WORKDIR /var/lib/rowdrift
VOLUME /var/lib/rowdrift
EXPOSE 9757
ENTRYPOINT ["rowdrift"]
CMD ["run"]
