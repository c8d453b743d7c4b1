# A queue whose jobs are packed into racks. It dispatches through the AdmissionCheck in ../queues.yaml.
apiVersion: kueue.x-k8s.io/v1beta2
kind: Topology
metadata:
  name: data-center
spec:
  levels: # node labels, widest first
    - nodeLabel: example.com/block
    - nodeLabel: example.com/rack
    - nodeLabel: kubernetes.io/hostname
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata:
  name: a100-racks
spec:
  topologyName: data-center
  nodeLabels: { nvidia.com/gpu.product: A100 }
  tolerations:
    - { key: nvidia.com/gpu, operator: Exists, effect: NoSchedule }
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: training
spec:
  namespaceSelector: {}
  admissionChecksStrategy:
    admissionChecks: [{ name: dispatch }]
  resourceGroups:
    # A gang takes all its resources from the one flavor that has a topology.
    - coveredResources: [cpu, memory, nvidia.com/gpu]
      flavors:
        - name: a100-racks
          resources:
            - { name: cpu, nominalQuota: "64" }
            - { name: memory, nominalQuota: 512Gi }
            - { name: nvidia.com/gpu, nominalQuota: "16" }
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  name: training
  namespace: default
spec:
  clusterQueue: training
