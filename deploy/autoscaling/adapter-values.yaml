# For the prometheus-adapter chart: offers lagscope's number to the HPA in hpa.yaml.
rules:
  external:
    - seriesQuery: kafka_consumergroup_members_needed
      # lagscope usually runs in another namespace than the application.
      resources: {namespaced: false}
      metricsQuery: max by (consumergroup) (<<.Series>>{<<.LabelMatchers>>})
