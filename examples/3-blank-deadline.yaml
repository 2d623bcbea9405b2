# The shortest canary on subsets. The old pods go 10 s after promotion, whatever happens to the
# `scale-down-deadline` annotation on their ReplicaSet.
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
  exportTo: [".", ingress]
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
  exportTo: [".", ingress]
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
      scaleDownDelaySeconds: 10
      canaryMetadata: {labels: {role: canary}}
      stableMetadata: {labels: {role: stable}}
      trafficRouting:
        istio:
          virtualService: {name: web}
          destinationRule: {name: web, canarySubsetName: canary, stableSubsetName: stable}
      steps:
        - setWeight: 50
