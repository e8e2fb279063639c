# Scales the Deployment `checkout` without KEDA. It needs prometheus-adapter, with the values in adapter-values.yaml.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: checkout
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: checkout}
  minReplicas: 1
  maxReplicas: 12
  metrics:
    - type: External
      external:
        metric:
          name: kafka_consumergroup_members_needed
          selector:
            matchLabels: {consumergroup: checkout}
        # The members in one pod.
        target: {type: AverageValue, averageValue: "1"}
