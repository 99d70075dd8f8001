# Installs the Debian packages that it is given. This is the only step that has a network.
set -eu

options=
if [ -n "${MIRROR:-}" ]; then
    . /etc/os-release
    echo "deb $MIRROR/debian $VERSION_CODENAME main" > /tmp/mirror.list
    echo "deb $MIRROR/debian-security $VERSION_CODENAME-security main" >> /tmp/mirror.list
    options="-o Dir::Etc::sourcelist=/tmp/mirror.list -o Dir::Etc::sourceparts=-"
fi
export DEBIAN_FRONTEND=noninteractive
apt-get $options update --quiet --error-on=any
apt-get $options install --quiet --yes --no-install-recommends "$@"
rm -rf /tmp/mirror.list /var/lib/apt/lists/* /var/cache/apt/archives/*.deb
