# Scales a Deployment of Linux bots to the work that they could do.
# First: kubectl -n muster create secret generic muster-read --from-literal=token=A_READ_TOKEN
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: muster-read
  namespace: muster
spec:
  secretTargetRef:
    - { parameter: token, name: muster-read, key: token }
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: linux-bots
  namespace: muster
spec:
  scaleTargetRef:
    # A bot finishes its tasks on SIGTERM: set the pod's terminationGracePeriodSeconds to the longest task.
    name: linux-bots
  minReplicaCount: 0
  maxReplicaCount: 50
  pollingInterval: 10
  triggers:
    - type: metrics-api
      authenticationRef:
        name: muster-read
      metadata:
        # List every dimension that these bots have: a task that needs another is not counted.
        # KEDA calls this from its own namespace, so the host is SERVICE.NAMESPACE.svc.
        url: http://muster.muster.svc:8470/v1/backlog?pool=default&dimension=os:linux&dimension=arch:x64
        valueLocation: demand
        # One bot's capacity. KEDA runs demand / targetValue bots, rounded up.
        targetValue: "4"
        authMode: bearer
