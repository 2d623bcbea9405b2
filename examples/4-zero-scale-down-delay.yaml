# A Rollout that takes over a Deployment and borrows its template: release by editing the Deployment.
# With a delay of 0, the old pods go as soon as their traffic has drained.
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
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 1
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
---
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata: {name: web}
spec:
  replicas: 1
  revisionHistoryLimit: 5
  rollbackWindow: {revisions: 5}
  selector:
    matchLabels: {app: web}
  workloadRef: {apiVersion: apps/v1, kind: Deployment, name: web, scaleDown: onsuccess}
  strategy:
    canary:
      scaleDownDelaySeconds: 0
      canaryMetadata: {labels: {role: canary, version: canary}}
      stableMetadata: {labels: {role: stable, version: stable}}
      trafficRouting:
        istio:
          virtualService: {name: web}
          destinationRule: {name: web, canarySubsetName: canary, stableSubsetName: stable}
      steps:
        - setWeight: 20
        - pause: {duration: 1s}
        - setWeight: 60
        - pause: {duration: 1s}
        - setWeight: 100
