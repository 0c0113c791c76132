# One image for the log and the witness. In a clone: docker build --file deploy/Dockerfile --tag anchorlog .

FROM node:26-slim AS build
WORKDIR /build
# Each is named, so that a key which lies in the clone cannot get into the image.
COPY package.json package-lock.json tsconfig.json ./
COPY proofs proofs
COPY src src
COPY vectors vectors
COPY witness witness
# `npm ci` also builds. The S3 client then stays as a peer that is no longer optional.
RUN npm ci --no-audit --no-fund \
  && npm pkg delete devDependencies peerDependenciesMeta \
  && npm prune --ignore-scripts --no-audit --no-fund

FROM node:26-slim
WORKDIR /opt/anchorlog
COPY package.json ./
COPY vectors vectors
COPY --from=build /build/node_modules node_modules
COPY --from=build /build/dist dist
RUN ln -s /opt/anchorlog/dist/src/cli/main.js /usr/local/bin/anchorlog \
  && ln -s /opt/anchorlog/dist/witness/main.js /usr/local/bin/anchorlog-witness \
  && install -d -o 65532 -g 65532 -m 0700 /var/lib/anchorlog

# The last makes glibc give back the memory of large requests.
ENV ANCHORLOG_LOG_LISTEN=0.0.0.0:7300 ANCHORLOG_WITNESS_LISTEN=0.0.0.0:7301 MALLOC_MMAP_THRESHOLD_=1048576
EXPOSE 7300 7301
USER 65532:65532
# The server's folder, and the only place where it writes. Mount a volume here.
WORKDIR /var/lib/anchorlog
ENTRYPOINT []
CMD ["anchorlog", "serve", "."]
