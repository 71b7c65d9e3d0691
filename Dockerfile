# Two targets: `robot`, with no torch or MuJoCo, and `full`. See docs/install.md.
# It uses nothing of BuildKit's, which the Go2's own computer may lack.

FROM ros:jazzy-ros-core-noble AS base
# The robot link loads Cyclone DDS by a name that only the -dev package has.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends cyclonedds-dev ros-jazzy-tf2-msgs \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -m 1777 /data
ENV HOME=/data XDG_STATE_HOME=/data/state XDG_CACHE_HOME=/data/cache
COPY scripts/docker /opt/gsc
WORKDIR /data
ENTRYPOINT ["/opt/gsc/init.py", "/opt/gsc/enter"]
CMD ["gsc", "--help"]

FROM base AS dependencies
COPY .python-version pyproject.toml requirements.lock /src/
COPY scripts /src/scripts
RUN GSC_PROFILE=robot /ros_entrypoint.sh /src/scripts/dependencies /opt/gsc/env \
    && rm -rf /var/lib/apt/lists/* /data/cache

FROM dependencies AS workspace
COPY . /src
WORKDIR /tmp/colcon
SHELL ["/bin/bash", "-c"]
RUN source /opt/ros/jazzy/setup.bash \
    && source /opt/gsc/env/setup.bash \
    && colcon build --base-paths /src --install-base /opt/gsc/install \
        --cmake-args -DCMAKE_BUILD_TYPE=Release

FROM base AS robot
COPY --from=workspace /opt/gsc /opt/gsc
# For a Jetson on which the pinned ONNX Runtime aborts.
ARG ONNXRUNTIME
RUN if [ -n "$ONNXRUNTIME" ]; then \
    /opt/gsc/env/bin/pip install --no-cache-dir "onnxruntime==$ONNXRUNTIME"; fi
RUN XDG_CACHE_HOME=/opt/gsc/cache /opt/gsc/enter gsc compile

FROM dependencies AS full
RUN /ros_entrypoint.sh /src/scripts/dependencies /opt/gsc/env \
    && rm -rf /var/lib/apt/lists/* /data/cache
COPY --from=workspace /opt/gsc/install /opt/gsc/install
RUN XDG_CACHE_HOME=/opt/gsc/cache /opt/gsc/enter gsc compile
