#!/bin/sh
# The slow tests start their own PostgreSQL, Redis and nginx, so they need only the programs.
# They also fetch Debian's packages to build images, which takes Debian's keys.
set -eu

missing=""
command -v initdb >/dev/null || ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1 ||
    missing="$missing postgresql"
command -v redis-server >/dev/null || missing="$missing redis-server"
command -v nginx >/dev/null || [ -x /usr/sbin/nginx ] || missing="$missing nginx-light"
command -v docker-compose >/dev/null || docker compose version >/dev/null 2>&1 ||
    missing="$missing docker-compose"
[ -f /usr/share/keyrings/debian-archive-keyring.gpg ] || missing="$missing debian-archive-keyring"

if [ -z "$missing" ]; then
    exit 0
fi
if [ "$(id -u)" != 0 ] || ! command -v apt-get >/dev/null; then
    echo "The slow tests need:$missing. Install them, and put initdb on the PATH." >&2
    exit 1
fi
echo "Installing with apt:$missing"
# One unreachable source must not stop the others from being used.
apt-get update -qq || true
# shellcheck disable=SC2086 # one word for each package
DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends $missing >/dev/null
