# The default image of the presets. docs/bazel.md describes the arguments.
#   docker build -t xla-bisect-builder - < deploy/builder.Dockerfile
ARG BASE=nvidia/cuda:12.8.1-cudnn-devel-ubuntu24.04
FROM ${BASE}

ARG CLANG_VERSION=18
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        ca-certificates "clang-${CLANG_VERSION}" curl g++ git "lld-${CLANG_VERSION}" patch \
        python-is-python3 python3 python3-dev python3-venv unzip xxd xz-utils zip \
    && rm -rf /var/lib/apt/lists/* \
    && for tool in clang clang++ ld.lld; do ln -s "/usr/bin/${tool}-${CLANG_VERSION}" "/usr/local/bin/${tool}"; done

# Bazelisk runs the Bazel that each commit's .bazelversion names.
ARG BAZELISK_URL=https://github.com/bazelbuild/bazelisk/releases/download/v1.25.0/bazelisk-linux-amd64
ARG BAZELISK_SHA256=fd8fdff418a1758887520fa42da7e6ae39aefc788cf5e7f7bb8db6934d279fc4
RUN curl --fail --silent --show-error --location --output /usr/local/bin/bazel "${BAZELISK_URL}" \
    && echo "${BAZELISK_SHA256}  /usr/local/bin/bazel" | sha256sum --check \
    && chmod 755 /usr/local/bin/bazel
