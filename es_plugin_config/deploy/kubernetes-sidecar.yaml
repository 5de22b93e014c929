# qd as a sidecar (Kubernetes 1.29 or later): it starts before the application and stops after it.
# Push the image that the Dockerfile builds to your own registry, and name it below.
apiVersion: v1
kind: ConfigMap
metadata:
  name: qd
data:
  qd.toml: |
    [upstream]
    urls = ["http://search:9200"]

    [proxy]
    # Only the pod's own containers can search through it. Probes and Prometheus come from outside.
    listen = "127.0.0.1:9210"
    admin = "0.0.0.0:9290"
    check = false

    [cache]
    # Pods come and go, so vectors and page decisions live on a server.
    url = "valkey://valkey:6379/0"

    [index.docs]
    # Pods share no state folder, so the fields are named here, and all embed the same text.
    fields = ["title", "body"]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: application
spec:
  replicas: 2
  selector:
    matchLabels: { app: application }
  template:
    metadata:
      labels: { app: application }
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9290"
    spec:
      terminationGracePeriodSeconds: 60
      initContainers:
        - name: qd
          image: registry.example.com/qd-middleware:0.1.0
          restartPolicy: Always
          args: [serve, --config, /etc/qd/qd.toml]
          ports:
            - { name: qd-admin, containerPort: 9290 }
          # No readiness probe: /readyz follows the cluster, and would take the whole pod with it.
          startupProbe:
            httpGet: { path: /healthz, port: 9290 }
            periodSeconds: 1
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /healthz, port: 9290 }
            timeoutSeconds: 3
          # No CPU limit: throttling would spend the deadline.
          resources:
            requests: { cpu: 500m, memory: 512Mi }
            limits: { memory: 768Mi }
          securityContext: &locked
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts: &mounts
            - { name: qd-config, mountPath: /etc/qd, readOnly: true }
            - { name: qd-state, mountPath: /var/lib/qd }
            - { name: qd-tmp, mountPath: /tmp }
        # Builds the pod's snapshot from the vectors on the cache server, and keeps it in step.
        - name: qd-warm
          image: registry.example.com/qd-middleware:0.1.0
          restartPolicy: Always
          args: [warm, --follow, --index, docs, --threads, "1", --config, /etc/qd/qd.toml]
          # QD_USERNAME and QD_PASSWORD, or QD_API_KEY.
          envFrom:
            - secretRef: { name: qd-reader, optional: true }
          resources:
            requests: { cpu: 100m, memory: 512Mi }
            limits: { memory: 2Gi }
          securityContext: *locked
          volumeMounts: *mounts
      containers:
        - name: application
          image: registry.example.com/application:1.0
          env:
            - { name: SEARCH_URL, value: "http://127.0.0.1:9210" }
      volumes:
        - { name: qd-config, configMap: { name: qd } }
        - { name: qd-state, emptyDir: {} }
        - { name: qd-tmp, emptyDir: {} }
