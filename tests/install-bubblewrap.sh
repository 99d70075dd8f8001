#!/bin/sh
# The speed benchmark times llm-sandbox's bubblewrap backend.
set -eu

if command -v bwrap >/dev/null; then
    exit 0
fi
if [ "$(id -u)" != 0 ] || ! command -v apt-get >/dev/null; then
    echo "The speed benchmark needs bubblewrap 0.8 or later, and libseccomp. Install them." >&2
    exit 1
fi
echo "Installing with apt: bubblewrap"
# One unreachable source must not stop the others from being used.
apt-get update -qq || true
DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends \
    bubblewrap libseccomp2 >/dev/null
