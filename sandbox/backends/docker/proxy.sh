# PID 1 of the proxy's container. Its arguments are the granted names.
PATH=$PATH:/usr/sbin
command -v squid > /dev/null || { echo 'Its image has no squid.' >&2; exit 1; }

for name; do
    getent ahostsv4 "$name" | while read -r address kind _; do
        [ "$kind" = STREAM ] && echo "address $name $address"
    done &
done
wait
echo resolved

read -r hosts && printf '%b' "$hosts" > /tmp/hosts || exit
read -r settings && printf '%b' "$settings" > /tmp/squid.conf || exit
squid -N -d 0 -f /tmp/squid.conf &
squid=$!

# The next line ends it, and so does the end of the stream: that needs nothing of the console.
exec 3<&0
{ read -r _ <&3; kill "$squid"; } &
wait "$squid" && echo ended
