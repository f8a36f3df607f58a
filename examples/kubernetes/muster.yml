# Build the Dockerfile, push it, and put its name in both `image` lines. Then:
#   kubectl create namespace muster
#   kubectl -n muster create secret generic muster-server \
#     --from-literal=MUSTER_ADMIN_TOKEN=$(openssl rand -hex 32) --from-literal=MUSTER_REDIS=A_REDIS_URL
#   kubectl apply -f muster.yml && kubectl -n muster rollout status deployment/muster
#   kubectl -n muster create secret generic muster-bot \
#     --from-literal=MUSTER_TOKEN=$(kubectl -n muster exec deployment/muster -- muster token create bots --role bot)
apiVersion: v1
kind: Service
metadata: { name: muster, namespace: muster }
spec:
  selector: { app: muster }
  ports: [{ port: 8470 }]
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: muster, namespace: muster }
spec:
  replicas: 2
  selector:
    matchLabels: { app: muster }
  template:
    metadata:
      labels: { app: muster }
    spec:
      enableServiceLinks: false
      automountServiceAccountToken: false
      containers:
        - name: server
          image: muster
          envFrom: [{ secretRef: { name: muster-server } }]
          ports: [{ containerPort: 8470 }]
          readinessProbe: { httpGet: { path: /readyz, port: 8470 }, periodSeconds: 5, timeoutSeconds: 3 }
          livenessProbe: { httpGet: { path: /healthz, port: 8470 }, timeoutSeconds: 5 }
          # The Service sends requests for a moment after the pod is told to stop.
          lifecycle: { preStop: { exec: { command: [sleep, "5"] } } }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: linux-bots, namespace: muster }
spec:
  selector:
    matchLabels: { app: linux-bots }
  template:
    metadata:
      labels: { app: linux-bots }
    spec:
      enableServiceLinks: false
      automountServiceAccountToken: false
      # On SIGTERM a bot finishes its tasks: set this to the longest.
      terminationGracePeriodSeconds: 3600
      containers:
        - name: bot
          image: muster
          # Not `command`, which would replace the image's init.
          args: [bot, --capacity, "4"]
          env: [{ name: MUSTER_URL, value: "http://muster.muster.svc:8470" }]
          envFrom: [{ secretRef: { name: muster-bot } }]
