# Copy example.env to .env beside this file, and fill it in. docs/guides/deployment.md has the steps.
x-mayrun: &mayrun
  image: ${MAYRUN_IMAGE:-mayrun:latest}
  restart: unless-stopped
  env_file: [.env]
  init: true
  read_only: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges]
  networks: [default, data]
  depends_on:
    postgresql: {condition: service_healthy}
    redis: {condition: service_started}

x-services: &services
  DATABASE_URL: postgresql://mayrun:${POSTGRES_PASSWORD:?Set it in .env}@postgresql/mayrun
  REDIS_URL: redis://:${REDIS_PASSWORD:?Set it in .env}@redis

services:
  proxy:
    image: ${CADDY_IMAGE:-caddy:2}
    restart: unless-stopped
    command: [caddy, run, --config, /etc/caddy/Caddyfile]
    environment:
      MAYRUN_HOST: ${MAYRUN_HOST:?Set it in .env}
    ports: ["${HTTPS_ADDRESS:-0.0.0.0}:${HTTPS_PORT:-443}:443"]
    volumes: ["./Caddyfile:/etc/caddy/Caddyfile:ro", "certificates:/data"]

  web:
    <<: *mayrun
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      args:
        PYTHON_IMAGE: ${PYTHON_IMAGE:-python:3.11-slim-bookworm}
    deploy: {replicas: 2}
    environment:
      <<: *services
      MAYRUN_PUBLIC_URL: https://${MAYRUN_HOST}:${HTTPS_PORT:-443}
      # It publishes no port, so every caller has come through the proxy.
      MAYRUN_TRUSTED_PROXIES: "*"
    # Uploads wait in /tmp, and may be larger than memory should hold.
    volumes: ["keys:/data", "files:/data/files", "/tmp"]
    healthcheck:
      test:
        - CMD
        - python
        - -Ic
        - import urllib.request as u; u.build_opener(u.ProxyHandler({})).open('http://127.0.0.1:8000/readyz?ignore=disk')
      interval: 10s

  # Docker's socket is as good as root on the host. Only this service has it, and it has no port.
  runner:
    <<: *mayrun
    command: [runner]
    environment: *services
    group_add: ["${DOCKER_GID:?Set it in .env}"]
    stop_grace_period: 80s
    volumes:
      - /data
      - files:/data/files
      - /tmp
      - ${DOCKER_SOCKET:-/var/run/docker.sock}:/var/run/docker.sock

  postgresql:
    image: ${POSTGRES_IMAGE:-postgres:15}
    restart: unless-stopped
    environment:
      POSTGRES_USER: mayrun
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    networks: [data]
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, mayrun]
      interval: 2s
      retries: 60

  # It holds only wake-ups and counts, so it saves nothing.
  redis:
    image: ${REDIS_IMAGE:-redis:7}
    restart: unless-stopped
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD}"]
    networks: [data]

networks:
  data: {internal: true}

volumes:
  certificates:
  database:
  files:
  keys:
