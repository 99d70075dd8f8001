#!/bin/sh
# The slow tests start their own PostgreSQL, Redis and nginx, so they need only the programs.
set -eu

missing=""
command -v initdb >/dev/null || ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1 ||
    missing="$missing postgresql"
command -v redis-server >/dev/null || missing="$missing redis-server"
command -v nginx >/dev/null || [ -x /usr/sbin/nginx ] || missing="$missing nginx-light"
command -v docker-compose >/dev/null || docker compose version >/dev/null 2>&1 ||
    missing="$missing docker-compose"

if [ -z "$missing" ]; then
    exit 0
fi
if [ "$(id -u)" != 0 ] || ! grep -qs '^ID=debian' /etc/os-release; then
    echo "The slow tests need:$missing. Install them, and put initdb on the PATH." >&2
    exit 1
fi
echo "Installing from Debian:$missing"
# One unreachable source must not stop the others from being used.
apt-get update -qq || true
DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends $missing >/dev/null
