# Grows and shrinks the cluster of cluster.yaml with its load.
apiVersion: kubernetes.dask.org/v1
kind: DaskAutoscaler
metadata:
  name: tdadask
spec:
  cluster: tdadask
  minimum: 1
  maximum: 16
