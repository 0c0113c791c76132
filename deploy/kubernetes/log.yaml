# A log of two processes on PostgreSQL. It needs the Secret and the ConfigMap of docs/guides/deploy.md.
# Nothing here can make a store, so the log stops if its database is ever found empty.
apiVersion: v1
kind: Service
metadata:
  name: anchorlog-log
spec:
  selector: { app.kubernetes.io/name: anchorlog-log }
  ports: [{ name: http, port: 7300, targetPort: http }]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: anchorlog-log
spec:
  serviceName: anchorlog-log
  replicas: 2
  podManagementPolicy: Parallel
  selector:
    matchLabels: { app.kubernetes.io/name: anchorlog-log }
  template:
    metadata:
      labels: { app.kubernetes.io/name: anchorlog-log }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: log
          image: anchorlog:0.2.0 # Replace this with the name under which you pushed the image.
          command: [anchorlog, serve, /var/lib/anchorlog]
          env:
            - { name: ANCHORLOG_LOG_KEY_FILE, value: /etc/anchorlog/secrets/log.key }
            - { name: ANCHORLOG_LOG_MASTER_KEY_FILE, value: /etc/anchorlog/secrets/master.key }
            - { name: ANCHORLOG_LOG_OPERATOR_TOKEN_FILE, value: /etc/anchorlog/secrets/operator.token }
            - { name: ANCHORLOG_LOG_POLICY_FILE, value: /etc/anchorlog/settings/policy }
            - name: DATABASE
              valueFrom: { configMapKeyRef: { name: anchorlog-log, key: database } }
            # If that URL has a query of its own, change the "?" to "&".
            - name: ANCHORLOG_LOG_STORE
              value: $(DATABASE)?password_file=/etc/anchorlog/secrets/database.password
          ports: [{ name: http, containerPort: 7300 }]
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
            - { name: secrets, mountPath: /etc/anchorlog/secrets, readOnly: true }
            - { name: settings, mountPath: /etc/anchorlog/settings, readOnly: true }
      volumes:
        - name: secrets
          secret: { secretName: anchorlog-log, defaultMode: 288 } # 0440
        - name: settings
          configMap: { name: anchorlog-log }
  # The folder starts empty. It keeps evidence against witnesses, and which database is in use.
  volumeClaimTemplates:
    - metadata: { name: folder }
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 1Gi }
