# The sandbox image, for Docker, Podman and Cloudflare. The build context is the repository root.
# It uses nothing that Docker's classic builder lacks.

# An image with a Rust toolchain, or one that already holds /usr/local/bin/sandbridge-guest.
ARG GUEST_IMAGE=rust:1.95-slim-bookworm
# Where the guest is compiled. On the builder's own processor that takes minutes, and emulated far longer.
ARG GUEST_PLATFORM=${BUILDPLATFORM:-linux}
ARG GO_IMAGE=golang:1.26-bookworm
ARG NODE_IMAGE=node:24-bookworm-slim
ARG PYTHON_IMAGE=python:3.13-slim-bookworm

# First, because the classic builder runs every stage above its --target.
FROM --platform=${GUEST_PLATFORM} ${GUEST_IMAGE} AS guest
ARG TARGETARCH
COPY . /source
RUN sh /source/guest/image/build-guest.sh

FROM ${GO_IMAGE} AS go
FROM ${NODE_IMAGE} AS node

FROM ${PYTHON_IMAGE}
COPY --from=go /usr/local/go /usr/local/go
COPY --from=node /usr/local/bin/node /usr/local/bin/node
COPY --from=node /usr/local/include/node /usr/local/include/node
COPY --from=node /usr/local/lib/node_modules/npm /usr/local/lib/node_modules/npm
RUN cd /usr/local/bin \
 && ln -sf ../go/bin/go ../go/bin/gofmt . \
 && ln -sf ../lib/node_modules/npm/bin/npm-cli.js npm \
 && ln -sf ../lib/node_modules/npm/bin/npx-cli.js npx \
 && { command -v uv || python3 -m pip install --no-cache-dir uv; }

# With EXTRAS=false the image has only the interpreters and their package managers.
ARG EXTRAS=true
COPY guest/image/add-extras.sh /opt/sandbridge/
RUN case $EXTRAS in \
    true) sh /opt/sandbridge/add-extras.sh ;; \
    false) ;; \
    *) echo "EXTRAS must be true or false" >&2; exit 1 ;; \
    esac

# Compiled once here, or every sandbox would compile the standard libraries again.
RUN python3 -m compileall -q -x '/tests?/' "$(python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')" \
 && CGO_ENABLED=0 GOCACHE=/opt/sandbridge/go-cache go build std \
 && GOCACHE=/opt/sandbridge/go-cache go build std \
 && chmod -R a+rX /opt/sandbridge

# ES imports ignore NODE_PATH, but do find a node_modules above the workspace.
# The policy has any Chromium that is added later trust the sandbox's proxy.
COPY guest/image/registries.py /opt/sandbridge/
RUN python3 /opt/sandbridge/registries.py >/opt/sandbridge/registries.json \
 && mkdir -m 1777 /workspace /sandbox \
 && ln -s /sandbox/node_modules /node_modules \
 && for browser in chromium opt/chrome opt/chrome_for_testing; do mkdir -p /etc/$browser/policies/managed \
    && ln -s /sandbox/real/chromium.json /etc/$browser/policies/managed/sandbridge.json; done

WORKDIR /workspace
EXPOSE 8080
ENTRYPOINT ["/usr/local/bin/sandbridge-guest"]
CMD ["--listen", "0.0.0.0:8080"]

# Last, so that a new guest replaces one layer.
COPY --from=guest /usr/local/bin/sandbridge-guest /usr/local/bin/sandbridge-guest
