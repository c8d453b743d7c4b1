# Spot first, then on-demand. Apply it to the manager after ../queues.yaml, whose AdmissionCheck it uses.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata:
  name: a10g-spot
spec:
  nodeLabels: { karpenter.sh/nodepool: a10g, karpenter.sh/capacity-type: spot }
  tolerations:
    - { key: nvidia.com/gpu, operator: Exists, effect: NoSchedule }
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata:
  name: a10g-on-demand
spec:
  nodeLabels: { karpenter.sh/nodepool: a10g, karpenter.sh/capacity-type: on-demand }
  tolerations:
    - { key: nvidia.com/gpu, operator: Exists, effect: NoSchedule }
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: elastic
spec:
  namespaceSelector: {}
  admissionChecksStrategy:
    admissionChecks: [{ name: dispatch }]
  resourceGroups:
    - coveredResources: [nvidia.com/gpu]
      flavors:
        - name: a10g-spot
          resources: [{ name: nvidia.com/gpu, nominalQuota: "8" }]
        - name: a10g-on-demand
          resources: [{ name: nvidia.com/gpu, nominalQuota: "8" }]
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  name: elastic
  namespace: default
spec:
  clusterQueue: elastic
