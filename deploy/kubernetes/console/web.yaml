apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: mayrun}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: mayrun, app.kubernetes.io/component: web}
  template:
    metadata:
      labels: {app.kubernetes.io/name: mayrun, app.kubernetes.io/component: web}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # No fsGroup: the kubelet would open the keys to the group at each start.
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: web
          image: mayrun
          args: [serve, --host, 0.0.0.0, --no-runner]
          envFrom: [{secretRef: {name: mayrun}}]
          ports: [{name: http, containerPort: 8000}]
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: "/readyz?ignore=disk", port: http}
            timeoutSeconds: 10
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: keys, mountPath: /data}
            - {name: files, mountPath: /data/files}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: keys, persistentVolumeClaim: {claimName: keys}}
        - {name: files, persistentVolumeClaim: {claimName: files}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata: {name: web, namespace: mayrun}
spec:
  selector: {app.kubernetes.io/name: mayrun, app.kubernetes.io/component: web}
  ports: [{name: http, port: 80, targetPort: http}]
