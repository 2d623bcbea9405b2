# A canary that takes 20% of the traffic, and is promoted only if under 5% of its requests fail.
# It needs a Prometheus that scrapes the pods: see docs/analysis.md.
---
apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata: {name: error-rate}
spec:
  args:
    - {name: prometheus, value: "http://prometheus.monitoring:9090"}
    - {name: window, value: 1m}
    - {name: interval, value: 30s}
    - {name: count, value: "4"}
    - {name: canary-hash}
  metrics:
    - name: error-rate
      initialDelay: "{{args.window}}"
      interval: "{{args.interval}}"
      count: "{{args.count}}"
      failureLimit: 1
      successCondition: result[0] < 0.05
      provider:
        prometheus:
          address: "{{args.prometheus}}"
          # A canary without errors has no series for them, which must read as 0. One without requests must not.
          query: |
            (
              sum(rate(http_requests_total{app="web", rollouts_pod_template_hash="{{args.canary-hash}}", code=~"5.."}[{{args.window}}]))
              or vector(0)
            )
            / sum(rate(http_requests_total{app="web", rollouts_pod_template_hash="{{args.canary-hash}}"}[{{args.window}}]))
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  selector: {app: web}
  ports: [{name: http, port: 80, targetPort: 8080}]
---
apiVersion: networking.istio.io/v1alpha3
kind: VirtualService
metadata: {name: web}
spec:
  hosts: [web]
  http:
    - name: primary
      route:
        - {destination: {host: web, subset: stable}, weight: 100}
        - {destination: {host: web, subset: canary}, weight: 0}
---
apiVersion: networking.istio.io/v1alpha3
kind: DestinationRule
metadata: {name: web}
spec:
  host: web
  subsets:
    - {name: canary, labels: {app: web}}
    - {name: stable, labels: {app: web}}
---
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata: {name: web}
spec:
  replicas: 2
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: web
          image: example.test/web:v1
          ports: [{name: http, containerPort: 8080}]
          lifecycle: {preStop: {sleep: {seconds: 10}}}
  strategy:
    canary:
      trafficRouting:
        istio:
          virtualService: {name: web}
          destinationRule: {name: web, canarySubsetName: canary, stableSubsetName: stable}
      steps:
        - setWeight: 20
        - analysis:
            templates: [{templateName: error-rate}]
            args:
              - {name: canary-hash, valueFrom: {podTemplateHashValue: Latest}}
