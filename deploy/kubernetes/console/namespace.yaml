apiVersion: v1
kind: Namespace
metadata:
  name: mayrun
  labels:
    pod-security.kubernetes.io/enforce: restricted
