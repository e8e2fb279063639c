# lagscope beside an application, watching only that application's group. Needs Kubernetes 1.29 or later.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: checkout
spec:
  selector:
    matchLabels: {app: checkout}
  template:
    metadata:
      labels: {app: checkout}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9308"}
    spec:
      initContainers:
        - name: lagscope
          image: lagscope:0.1.0
          # This makes it a native sidecar: it starts before the application and stops after it.
          restartPolicy: Always
          args:
            - --kafka.server=kafka:9092
            - --group.filter=^checkout$
            - --topic.consumed-only
            - --state.dir=/var/lib/lagscope
            - --state.max-size=16MiB
          volumeMounts:
            - {name: lagscope-state, mountPath: /var/lib/lagscope}
          ports:
            - {name: lag, containerPort: 9308}
          # There is no readiness probe: the exporter must never take the application out of service.
          livenessProbe:
            httpGet: {path: /healthz, port: lag}
          resources:
            requests: {cpu: 5m, memory: 32Mi}
            limits: {memory: 64Mi}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
      volumes:
        - name: lagscope-state
          emptyDir: {sizeLimit: 64Mi}
      containers:
        - name: checkout
          image: your-application:latest
