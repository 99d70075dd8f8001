apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: mayrun-runner, namespace: mayrun-sandboxes}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, get, list, patch, delete]
  - apiGroups: [""]
    resources: [pods/attach]
    verbs: [get, create]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: mayrun-runner, namespace: mayrun-sandboxes}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: mayrun-runner}
subjects:
  - {kind: ServiceAccount, name: runner, namespace: mayrun}
