#!/bin/sh
# The browser tests use the system's Chromium if there is one, and Playwright's own otherwise.
set -eu

if command -v chromium >/dev/null; then
    exit 0
fi
if [ "$(id -u)" = 0 ] && grep -qs '^ID=debian' /etc/os-release; then
    echo "Installing Debian's chromium for the browser tests"
    # One unreachable source must not stop the others from being used.
    apt-get update -qq || true
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends chromium >/dev/null
else
    .venv/bin/playwright install chromium
fi
