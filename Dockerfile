FROM node:24-slim AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM node:24-slim
# With Redis in the image, it also runs alone, without MUSTER_REDIS.
RUN apt-get update \
  && apt-get install -y --no-install-recommends redis-server tini \
  && rm -rf /var/lib/apt/lists/*
WORKDIR /app
COPY --from=build /app/package.json ./
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
COPY --from=build /app/scripts/setup.js scripts/
RUN chmod +x dist/cli/muster.cjs \
  && ln -s /app/dist/cli/muster.cjs /usr/local/bin/muster \
  && install -d -o node -g node -m 700 /data

USER node
WORKDIR /home/node
ENV NODE_ENV=production MUSTER_HOST=0.0.0.0 MUSTER_PORT=8470 MUSTER_DATA_DIR=/data
VOLUME /data
EXPOSE 8470
# The check only asks its own container, so it accepts any certificate.
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
  CMD NODE_TLS_REJECT_UNAUTHORIZED=0 node --no-warnings -e \
  'fetch(process.argv[1]).then((reply) => process.exit(reply.ok ? 0 : 1))' \
  "http${MUSTER_TLS_CERT:+s}://127.0.0.1:$MUSTER_PORT/readyz"
# Node does not collect the processes that a bot's tasks leave behind; tini does.
ENTRYPOINT ["tini", "--", "muster"]
CMD ["serve"]
