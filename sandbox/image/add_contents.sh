# Installs Debian's $packages, from $mirror if one is named. Only this step has a network.
set -eu
rm "$0"

options=
if [ -n "$mirror" ]; then
    . /etc/os-release
    echo "deb $mirror/debian $VERSION_CODENAME main" > /tmp/mirror.list
    echo "deb $mirror/debian-security $VERSION_CODENAME-security main" >> /tmp/mirror.list
    options="-o Dir::Etc::sourcelist=/tmp/mirror.list -o Dir::Etc::sourceparts=-"
fi
export DEBIAN_FRONTEND=noninteractive
apt-get $options update -qq --error-on=any
apt-get $options install -qq --yes --no-install-recommends $packages
rm -rf /tmp/mirror.list /var/lib/apt/lists/* /var/cache/apt/archives/*.deb
