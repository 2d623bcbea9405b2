# A canary on subsets that only requests with the header `subset: canary` reach, until it is promoted.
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
  replicas: 1
  revisionHistoryLimit: 3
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
      abortScaleDownDelaySeconds: 10
      scaleDownDelaySeconds: 10
      canaryMetadata: {labels: {role: canary}}
      stableMetadata: {labels: {role: stable}}
      trafficRouting:
        managedRoutes: [{name: to-canary}]
        istio:
          virtualServices: [{name: web, routes: [primary]}]
          destinationRule: {name: web, canarySubsetName: canary, stableSubsetName: stable}
      steps:
        - setCanaryScale: {replicas: 1}
        - setHeaderRoute:
            name: to-canary
            match: [{headerName: subset, headerValue: {prefix: canary}}]
        - pause: {}
        - setHeaderRoute: {name: to-canary}
        - setCanaryScale: {matchTrafficWeight: true}
        - setWeight: 25
        - pause: {duration: 2s}
        - setWeight: 75
        - pause: {duration: 2s}
