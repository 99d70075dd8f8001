apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: deny-all, namespace: mayrun-sandboxes}
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
---
# The self-test's witnesses run no agent's code. They may call, and be called by, any pod here, so
# that only a sandbox's own side of deny-all can stop a call.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: self-test, namespace: mayrun-sandboxes}
spec:
  podSelector:
    matchLabels: {mayrun.role: witness}
  policyTypes: [Ingress, Egress]
  ingress:
    - from: [{podSelector: {}}]
      ports: [{protocol: TCP, port: 7420}]
  egress:
    - to: [{podSelector: {}}]
      ports: [{protocol: TCP, port: 7420}]
