# For both architectures: docker buildx build --platform linux/amd64,linux/arm64 .
ARG BUILD_IMAGE=rust:1.95-slim-bookworm
ARG BASE_IMAGE=debian:bookworm-slim

FROM $BUILD_IMAGE AS build
RUN apt-get update \
 && apt-get install -y --no-install-recommends g++ make pkg-config libssl-dev libsasl2-dev libkrb5-dev libclang-dev zlib1g-dev
WORKDIR /source
COPY Cargo.toml Cargo.lock build.rs hot-functions.ld ./
COPY src src
# For --version.
ARG LAGSCOPE_COMMIT
RUN cargo build --release --locked && cp target/release/lagscope /

FROM $BASE_IMAGE
# The last two are for Kerberos.
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
    ca-certificates libssl3 libsasl2-2 libgssapi-krb5-2 zlib1g libsasl2-modules-gssapi-mit krb5-user \
 && rm -rf /var/lib/apt/lists/*
COPY --from=build /lagscope /usr/local/bin/lagscope
COPY --chmod=755 deploy/strimzi/kafka_exporter_run.sh /opt/kafka-exporter/
COPY --chmod=755 deploy/entrypoint.sh /usr/local/bin/
# A named volume that is mounted here takes this owner.
RUN install -d -o 65534 -g 65534 /var/lib/lagscope
# A number, so that Kubernetes can check runAsNonRoot.
USER 65534:65534
EXPOSE 9308
ENTRYPOINT ["/usr/local/bin/entrypoint.sh"]
