# The secret key and the signing key. Only web processes mount it.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: keys, namespace: mayrun}
spec:
  accessModes: [ReadWriteMany]
  resources: {requests: {storage: 1Gi}}
---
# Workspaces' files, unless MAYRUN_STORAGE_URL names a bucket.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: files, namespace: mayrun}
spec:
  accessModes: [ReadWriteMany]
  resources: {requests: {storage: 100Gi}}
