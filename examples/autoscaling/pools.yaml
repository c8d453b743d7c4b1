# For a worker of `berth sandbox --autoscaler`. Apart from the annotations, this is what Karpenter takes.
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: { name: default }
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: a10g
  annotations:
    berth.dev/sandbox-launch-seconds: "5"
    berth.dev/sandbox-stock: spot=0
spec:
  limits: { nvidia.com/gpu: 8 }
  disruption: { consolidateAfter: 30s }
  template:
    spec:
      nodeClassRef: { group: karpenter.k8s.aws, kind: EC2NodeClass, name: default }
      requirements:
        - { key: karpenter.k8s.aws/instance-gpu-name, operator: In, values: [a10g] }
        - { key: karpenter.sh/capacity-type, operator: In, values: [spot, on-demand] }
      taints:
        - { key: nvidia.com/gpu, effect: NoSchedule }
