ARG NODE_IMAGE
FROM ${NODE_IMAGE}
COPY sidecar.mjs /
ENTRYPOINT ["node", "/sidecar.mjs"]
