ARG BUILD_IMAGE=node:24-slim
ARG RUNTIME_IMAGE=node:24-slim

# The output is plain JavaScript, so one native build serves every target platform.
FROM --platform=$BUILDPLATFORM ${BUILD_IMAGE} AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY tsconfig.json ./
COPY scripts/build.ts scripts/
COPY src src
RUN npm run build

FROM ${RUNTIME_IMAGE}
LABEL org.opencontainers.image.title="crd-guard" \
      org.opencontainers.image.description="Stops CustomResourceDefinition changes from destroying data" \
      org.opencontainers.image.licenses="Apache-2.0"
ENV NODE_ENV=production
WORKDIR /app
# The bundle holds its libraries.
COPY --from=build /app/dist dist
COPY package.json LICENSE ./
# Numeric, so that the kubelet can verify runAsNonRoot.
USER 65532:65532
EXPOSE 10250
# Node 24 would let its young generation grow until the process is twice the size, and be no faster.
ENTRYPOINT ["node", "--max-semi-space-size=8", "/app/dist/crd-guard.js"]
CMD ["--help"]
