apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://$CLUSTER/containerd.sock
podLogsDir: $CLUSTER/pod-logs
volumePluginDir: /run/volume-plugins
podPidsLimit: 128
# With this it stops, where it would otherwise write the kernel's settings.
protectKernelDefaults: true
oomScoreAdj: 0
cgroupDriver: cgroupfs
failSwapOn: false
makeIPTablesUtilChains: false
resolvConf: ""
# The machine's disk is not the cluster's to look after.
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 100Mi}
# Nothing outside the cluster's network namespace can call it.
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
