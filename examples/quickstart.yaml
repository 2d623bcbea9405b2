# The canary of docs/install.md's quickstart: a web server that names its version, and a pod to call it from.
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  selector: {app: web}
  ports: [{name: http, port: 80}]
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: web}
spec:
  hosts: [web]
  http:
    - route:
        - {destination: {host: web, subset: stable}, weight: 100}
        - {destination: {host: web, subset: canary}, weight: 0}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: web}
spec:
  host: web
  subsets:
    - {name: stable, labels: {app: web}}
    - {name: canary, labels: {app: web}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: web}
data:
  default.conf: "server { add_header X-Version $nginx_version; return 204; }"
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
          image: nginx:1.28
          readinessProbe: {httpGet: {port: 80}}
          # Time for proxies to learn that the pod is going.
          lifecycle: {preStop: {sleep: {seconds: 10}}}
          volumeMounts: [{name: config, mountPath: /etc/nginx/conf.d}]
      volumes: [{name: config, configMap: {name: web}}]
  strategy:
    canary:
      trafficRouting:
        istio:
          virtualService: {name: web}
          destinationRule: {name: web, stableSubsetName: stable, canarySubsetName: canary}
      steps:
        - setWeight: 25
        - pause: {}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: caller}
spec:
  selector:
    matchLabels: {app: caller}
  template:
    metadata:
      labels: {app: caller}
    spec:
      containers:
        - {name: caller, image: "nginx:1.28"}
