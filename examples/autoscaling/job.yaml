# Is sent for a spot node, finds none in stock, and runs on an on-demand one.
apiVersion: batch/v1
kind: Job
metadata:
  name: fine-tune
  namespace: default
  labels:
    kueue.x-k8s.io/queue-name: elastic
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, "3"]
          resources:
            limits: { nvidia.com/gpu: "1" }
