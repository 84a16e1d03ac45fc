# Probe wheels:      docker run --gpus all -v "$PWD/dist:/dist" layoutlint-probe /dist
# Probe any image:   COPY --from=layoutlint-probe /usr/local/bin/layoutlint /usr/local/bin/
#                    RUN ["layoutlint", "probe", "/"]

ARG RUST_IMAGE=rust:1.95-slim-bookworm
# Wheels are probed with this image's Python.
ARG BASE_IMAGE=python:3.12-slim-bookworm

FROM ${RUST_IMAGE} AS build
ARG OPT_LEVEL=3
WORKDIR /build
COPY Cargo.toml Cargo.lock build.rs ./
COPY docs/rules docs/rules
COPY src src
# Static, so that it starts in any image. Naming the target keeps that flag away from the procedural macros.
RUN target="$(rustc --print host-tuple)" \
    && CARGO_PROFILE_RELEASE_OPT_LEVEL="$OPT_LEVEL" RUSTFLAGS="-C target-feature=+crt-static" \
        cargo build --release --locked --target "$target" \
    && mv "target/$target/release/layoutlint" /layoutlint \
    && rm -r target

# No CUDA library belongs here: it would stand in for one that a wheel fails to bring.
FROM ${BASE_IMAGE}
COPY --from=build /layoutlint /usr/local/bin/layoutlint
ENV HOME=/tmp NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 65534:65534
ENTRYPOINT ["/usr/local/bin/layoutlint", "probe"]
CMD ["--help"]
