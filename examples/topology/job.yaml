# Four pods that must share a rack. Ranks 0 and 1 get one node, and ranks 2 and 3 the next.
apiVersion: batch/v1
kind: Job
metadata:
  name: all-reduce
  namespace: default
  labels:
    kueue.x-k8s.io/queue-name: training
spec:
  parallelism: 4
  completions: 4
  completionMode: Indexed
  template:
    metadata:
      annotations:
        kueue.x-k8s.io/podset-required-topology: example.com/rack
        berth.dev/sandbox-seconds: "3"
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, "3"]
          resources:
            requests: { cpu: "2", memory: 4Gi }
            limits: { nvidia.com/gpu: "2" }
