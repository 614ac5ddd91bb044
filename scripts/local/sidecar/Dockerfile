FROM scratch
COPY sidecar /
# As process 1, it would ignore any other.
STOPSIGNAL SIGKILL
ENTRYPOINT ["/sidecar"]
