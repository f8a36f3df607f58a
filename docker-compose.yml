# export MUSTER_ADMIN_TOKEN=$(openssl rand -hex 32)
# docker compose up --build --wait
# export MUSTER_BOT_TOKEN=$(docker compose exec -T server muster token create bot --role bot)
# docker compose up --build --detach bot
name: muster

services:
  redis:
    image: redis:8
    command: >-
      redis-server --appendonly yes --appendfsync always --save ""
      --maxmemory ${MUSTER_REDIS_MAXMEMORY:-1gb} --maxmemory-policy noeviction
    volumes: [redis-data:/data]
    networks: [store]
    restart: unless-stopped
    healthcheck:
      test: redis-cli ping | grep -q PONG
      interval: 2s
      retries: 60

  server:
    build: .
    environment:
      MUSTER_REDIS: redis://redis
      MUSTER_ADMIN_TOKEN: ${MUSTER_ADMIN_TOKEN:?set it to a long random string}
    volumes: [server-data:/data]
    ports: ["127.0.0.1:8470:8470"]
    networks: [store, fleet]
    stop_grace_period: 30s
    restart: unless-stopped
    depends_on:
      redis: { condition: service_healthy }

  # Runs whatever it is sent, so it has neither the admin token nor a route to Redis.
  bot:
    build: .
    command: bot
    # It starts only when it is named, since its token comes from a running server.
    profiles: [bot]
    # On SIGTERM it finishes its tasks: set this to the longest.
    stop_grace_period: 10m
    environment:
      MUSTER_URL: http://server:8470
      MUSTER_TOKEN: ${MUSTER_BOT_TOKEN:-}
    networks: [fleet]
    restart: unless-stopped
    healthcheck: { disable: true }
    depends_on:
      server: { condition: service_healthy }

networks:
  store: { internal: true }
  fleet:

volumes:
  redis-data:
  server-data:
