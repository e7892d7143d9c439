FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo build --release --locked \
    && install -D -t /built target/release/callgauge target/release/example-agent

FROM debian:bookworm-slim
# The certificates are for a store in a bucket.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home callgauge \
    && install -d -o callgauge /data
COPY --from=build /built/ /usr/local/bin/
USER 10001
VOLUME /data
# On these addresses the server does not start without CALLGAUGE_INGEST_TOKEN and CALLGAUGE_READ_TOKEN.
# Set CALLGAUGE_HASH_KEY too: a key that it made for itself would go with the container.
ENV CALLGAUGE_DATA=/data \
    CALLGAUGE_OTLP_GRPC=0.0.0.0:4317 \
    CALLGAUGE_OTLP_HTTP=0.0.0.0:4318 \
    CALLGAUGE_API=0.0.0.0:4319
EXPOSE 4317 4318 4319
ENTRYPOINT ["callgauge"]
CMD ["serve"]
