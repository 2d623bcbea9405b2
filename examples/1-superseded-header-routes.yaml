# A canary on two Services, with two header routes. Change the image again in mid-update:
# both routes go at once, and each returns at its own step.
---
apiVersion: v1
kind: Service
metadata: {name: web-stable}
spec:
  selector: {app: web}
  ports: [{name: http, port: 80, targetPort: 8080}]
---
apiVersion: v1
kind: Service
metadata: {name: web-canary}
spec:
  selector: {app: web}
  ports: [{name: http, port: 80, targetPort: 8080}]
---
apiVersion: networking.istio.io/v1alpha3
kind: VirtualService
metadata: {name: web}
spec:
  hosts: [web.example.test]
  http:
    - name: primary
      route:
        - {destination: {host: web-stable}, weight: 100}
        - {destination: {host: web-canary}, weight: 0}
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
      canaryService: web-canary
      stableService: web-stable
      canaryMetadata: {annotations: {example.test/role: canary}}
      stableMetadata: {annotations: {example.test/role: stable}}
      trafficRouting:
        managedRoutes: [{name: by-agent}, {name: by-beta}]
        istio:
          virtualServices: [{name: web, routes: [primary]}]
      steps:
        - setWeight: 26
        - setHeaderRoute:
            name: by-agent
            match: [{headerName: User-Agent, headerValue: {regex: "(.*)probe(.*)"}}]
        - pause: {}
        - setWeight: 50
        - setHeaderRoute:
            name: by-beta
            match: [{headerName: beta-tester, headerValue: {exact: enabled}}]
        - pause: {duration: 2m}
        - setWeight: 100
