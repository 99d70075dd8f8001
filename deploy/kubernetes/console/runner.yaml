apiVersion: v1
kind: ServiceAccount
metadata: {name: runner, namespace: mayrun}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: runner, namespace: mayrun}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: mayrun, app.kubernetes.io/component: runner}
  template:
    metadata:
      labels: {app.kubernetes.io/name: mayrun, app.kubernetes.io/component: runner}
    spec:
      serviceAccountName: runner
      enableServiceLinks: false
      # MAYRUN_DRAIN_SECONDS, and time to remove its pods.
      terminationGracePeriodSeconds: 100
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: runner
          image: mayrun
          args: [runner]
          envFrom: [{secretRef: {name: mayrun}}]
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: files, mountPath: /data/files}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: data, emptyDir: {}}
        - {name: files, persistentVolumeClaim: {claimName: files}}
        - {name: tmp, emptyDir: {}}
