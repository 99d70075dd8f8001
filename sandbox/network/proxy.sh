# PID 1 of the proxy's container. Its arguments are the granted names.
for name; do
    getent ahostsv4 "$name" | while read -r address kind _; do
        [ "$kind" = STREAM ] && echo "address $name $address"
    done &
done
wait
echo resolved

read -r hosts && printf '%b' "$hosts" > /tmp/hosts || exit
read -r settings && printf '%b' "$settings" > /tmp/squid.conf || exit
PATH=$PATH:/usr/sbin squid -N -d 0 -f /tmp/squid.conf &
squid=$!

# The next line ends it, and so does the end of the stream: that needs nothing of the console.
exec 3<&0
{ read -r _ <&3; kill "$squid"; } &
wait "$squid" && echo ended
