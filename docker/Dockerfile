# The GPU image, or with other arguments the CPU image. Build it from the repository's root.

# cuda or cpu
ARG BACKEND=cuda
# Both bases must be of one release of Debian or Ubuntu.
ARG BUILD_BASE=docker.io/nvidia/cuda:13.0.2-devel-ubuntu24.04
ARG RUN_BASE=docker.io/nvidia/cuda:13.0.2-base-ubuntu24.04

FROM ${BUILD_BASE} AS build
ARG BACKEND
# The version that the tests run, from NVIDIA's repository. Empty keeps that of BUILD_BASE.
ARG NCCL_PACKAGE=2.28.9-1+cuda13.0
RUN if [ "$BACKEND" = cuda ] && [ -n "$NCCL_PACKAGE" ]; then \
        apt-get update -qq \
        && apt-get install -qq -y --allow-change-held-packages --allow-downgrades \
            "libnccl2=$NCCL_PACKAGE" "libnccl-dev=$NCCL_PACKAGE"; \
    fi
WORKDIR /src
# Before the sources, so that a change to them does not install the compiler again.
COPY scripts/setup.sh scripts/
RUN bash -ec 'source scripts/setup.sh; [[ $BACKEND == cpu ]] || cpu_packages=(); \
    install_packages "${server_packages[@]}" "${cpu_packages[@]}"'
COPY . .
# One backend and nothing optional, which keeps FFTW and its GPL out of the GPU image.
RUN meson setup /build -Dbuildtype=release -Dauto_features=disabled "-D${BACKEND}=enabled" \
    && ninja -C /build arrayd \
    && docker/stage /build/arrayd /stage

FROM ${RUN_BASE}
ARG BACKEND
COPY --from=build /stage/packages /usr/local/share/arrayd/packages
RUN apt-get update -qq \
    && DEBIAN_FRONTEND=noninteractive xargs -a /usr/local/share/arrayd/packages \
        apt-get install -qq -y --no-install-recommends curl \
    && apt-get clean && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /var/cache/arrayd --no-log-init arrayd \
    && install -d -o arrayd -g arrayd /var/cache/arrayd /var/lib/arrayd
COPY --from=build /stage/lib/ /usr/local/lib/
COPY --from=build /stage/bin/ /usr/local/bin/
COPY docker/healthcheck /usr/local/bin/
# A missing library fails the build rather than the first start.
RUN ldconfig && arrayd --version

# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
# At these addresses the server refuses to start without ARRAYD_TOKENS or ARRAYD_NO_AUTH=1.
ENV ARRAYD_HTTP=0.0.0.0:7070 \
    ARRAYD_ZMQ=tcp://0.0.0.0:7071 \
    ARRAYD_DEVICES=${BACKEND} \
    ARRAYD_KERNEL_CACHE=/var/cache/arrayd/kernels
EXPOSE 7070 7071
# The server listens only once it has loaded its persisted arrays.
HEALTHCHECK --interval=10s --timeout=5s --start-period=10m CMD ["healthcheck"]
ENTRYPOINT ["arrayd"]
