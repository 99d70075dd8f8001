apiVersion: v1
kind: Namespace
metadata:
  name: mayrun-sandboxes
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
# Room for two runners of 16 default sandboxes each, and for their self-tests.
apiVersion: v1
kind: ResourceQuota
metadata: {name: sandboxes, namespace: mayrun-sandboxes}
spec:
  hard: {pods: "44", limits.memory: 44Gi}
