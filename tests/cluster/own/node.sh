#!/bin/bash
# A whole cluster, as the first process of new namespaces. It ends when its input does.
set -eu
[ $$ = 1 ] || { echo "This must be the first process of namespaces of its own." >&2; exit 1; }
cd "$CLUSTER"
address=10.200.0.1

# Copies of Docker's mounts would keep them busy, and its sockets are not for this containerd.
findmnt --list --noheadings --output TARGET | grep -E '^/(run|var/lib)/' | sort --reverse |
    xargs --no-run-if-empty umount --lazy
for folder in /run /var/lib /var/log; do
    mount -t tmpfs none $folder
done

# Only the cluster's own cgroups are in sight, and no setting of the kernel can be written.
umount --lazy /sys
mount -t sysfs -o ro none /sys
mount -t tmpfs none /sys/fs/cgroup
for hierarchy in $(cut -d: -f2 /proc/self/cgroup); do
    folder=/sys/fs/cgroup/${hierarchy#name=}
    mkdir "$folder"
    mount -t cgroup -o "${hierarchy/name=/none,name=}" cgroup "$folder"
done
mount --bind /proc/sys /proc/sys
mount --bind /proc/sys/net /proc/sys/net
mount -o remount,bind,ro /proc/sys
# The kubelet insists on these values, so it is shown files that have them.
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    shown=$(mktemp --tmpdir=/run)
    echo "${setting#*=}" >"$shown"
    mount --bind "$shown" "/proc/sys/${setting%=*}"
done
mount --make-rshared /

busybox hostname node
busybox ip link set lo up
busybox ip address add $address/32 dev lo
# There is no kube-proxy, so the API server answers at its Service's address itself.
busybox ip address add 10.96.0.1/32 dev lo

keep() {
    while :; do
        "$@" >>"$1.log" 2>&1 &
        echo $! >"$1.pid"
        wait $! || sleep 1
    done &
}

keep containerd --config containerd.toml
keep etcd --data-dir /run/etcd --log-level warn
keep kube-apiserver --etcd-servers http://127.0.0.1:2379 --cert-dir certificates \
    --secure-port 443 --advertise-address $address --service-cluster-ip-range 10.96.0.0/24 \
    --token-auth-file tokens.csv --authorization-mode RBAC \
    --service-account-issuer https://kubernetes.default.svc \
    --service-account-key-file accounts.key --service-account-signing-key-file accounts.key \
    --kubelet-preferred-address-types InternalIP
until kubectl get --raw /readyz >/dev/null 2>&1; do sleep 2; done
alone=(--kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0)
keep kube-controller-manager "${alone[@]}" --root-ca-file certificates/apiserver.crt \
    --service-account-private-key-file accounts.key --flex-volume-plugin-dir /run/volume-plugins
keep kube-scheduler "${alone[@]}"
keep kubelet --kubeconfig "$KUBECONFIG" --config kubelet.yaml --node-ip $address \
    --root-dir "$CLUSTER/kubelet" --cert-dir /run/kubelet-certificates

read -r || true
