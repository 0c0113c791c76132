# A mirror whose key and store share one volume, so that the key cannot outlive the store. On an empty volume it becomes
# a new witness, with a new key. Never restore a snapshot of the volume.
apiVersion: v1
kind: Service
metadata:
  name: anchorlog-witness
spec:
  selector: { app.kubernetes.io/name: anchorlog-witness }
  ports: [{ name: http, port: 7301, targetPort: http }]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: anchorlog-witness
spec:
  serviceName: anchorlog-witness
  replicas: 1
  selector:
    matchLabels: { app.kubernetes.io/name: anchorlog-witness }
  template:
    metadata:
      labels: { app.kubernetes.io/name: anchorlog-witness }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        # Otherwise each start lets the group write to the key's file, and the witness refuses such a key.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      initContainers:
        - name: init
          image: anchorlog:0.2.0 # Replace this, here and below, with the name under which you pushed the image.
          # Choose the name before the first start. It is permanent.
          command: [anchorlog-witness, init, /var/lib/anchorlog, --name, witness.example.org]
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: folder, mountPath: /var/lib/anchorlog }
      containers:
        - name: witness
          image: anchorlog:0.2.0
          command: [anchorlog-witness, serve, /var/lib/anchorlog]
          ports: [{ name: http, containerPort: 7301 }]
          startupProbe: { httpGet: { path: /healthz, port: http }, periodSeconds: 5, failureThreshold: 120 }
          # A server that has halted passes this, so that it stays up until someone has looked.
          livenessProbe: { httpGet: { path: /healthz, port: http }, timeoutSeconds: 10 }
          readinessProbe: { httpGet: { path: /readyz, port: http }, timeoutSeconds: 5 }
          resources:
            requests: { cpu: 250m, memory: 512Mi }
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: folder, mountPath: /var/lib/anchorlog }
  volumeClaimTemplates:
    - metadata: { name: folder }
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 20Gi }
