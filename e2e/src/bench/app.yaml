# One app of the benchmark. APP and IMAGE_TAG are replaced for each.
---
apiVersion: v1
kind: Service
metadata:
  name: APP
  labels: {app.kubernetes.io/name: APP, app.kubernetes.io/part-of: storefront, app.kubernetes.io/managed-by: Helm}
spec:
  # Allocating an address takes the API server longer with every Service, and a copy could not share one.
  clusterIP: None
  selector: {app: APP}
  ports: [{name: http, port: 80, targetPort: http}]
---
apiVersion: networking.istio.io/v1beta1
kind: VirtualService
metadata:
  name: APP
  labels: {app.kubernetes.io/name: APP, app.kubernetes.io/part-of: storefront, app.kubernetes.io/managed-by: Helm}
spec:
  hosts: [APP]
  http:
    - name: primary
      timeout: 10s
      retries: {attempts: 2, retryOn: "connect-failure,refused-stream"}
      route:
        - {destination: {host: APP, subset: stable}, weight: 100}
        - {destination: {host: APP, subset: canary}, weight: 0}
---
apiVersion: networking.istio.io/v1beta1
kind: DestinationRule
metadata:
  name: APP
  labels: {app.kubernetes.io/name: APP, app.kubernetes.io/part-of: storefront, app.kubernetes.io/managed-by: Helm}
spec:
  host: APP
  subsets:
    - {name: stable, labels: {app: APP}}
    - {name: canary, labels: {app: APP}}
---
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata:
  name: APP
  labels: {app.kubernetes.io/name: APP, app.kubernetes.io/part-of: storefront, app.kubernetes.io/managed-by: Helm}
spec:
  replicas: 2
  revisionHistoryLimit: 2
  selector:
    matchLabels: {app: APP}
  strategy:
    canary:
      scaleDownDelaySeconds: 1
      abortScaleDownDelaySeconds: 1
      steps: [{setWeight: 25}, {setWeight: 50}, {setWeight: 75}]
      trafficRouting:
        istio:
          virtualService: {name: APP, routes: [primary]}
          destinationRule: {name: APP, stableSubsetName: stable, canarySubsetName: canary}
  template:
    metadata:
      labels: {app: APP, app.kubernetes.io/name: APP, app.kubernetes.io/part-of: storefront}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9090"}
    spec:
      serviceAccountName: APP
      securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {app: APP}}
      tolerations: [{key: pool, operator: Equal, value: services, effect: NoSchedule}]
      containers:
        - name: app
          image: registry.example.test/storefront/APP:IMAGE_TAG
          args: [serve, --config=/etc/app/config.yaml, --listen=:8080, --metrics=:9090]
          ports: [{name: http, containerPort: 8080}, {name: metrics, containerPort: 9090}]
          envFrom: [{configMapRef: {name: APP-settings}}]
          env:
            - {name: SERVICE_NAME, value: APP}
            - {name: ENVIRONMENT, value: production}
            - {name: LOG_LEVEL, value: info}
            - {name: LOG_FORMAT, value: json}
            - {name: DATABASE_HOST, value: APP-db.databases.svc.cluster.local}
            - {name: DATABASE_POOL_SIZE, value: "20"}
            - {name: DATABASE_PASSWORD, valueFrom: {secretKeyRef: {name: APP-db, key: password}}}
            - {name: CACHE_URL, value: "redis://cache.databases.svc.cluster.local:6379/0"}
            - {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: "http://collector.monitoring.svc.cluster.local:4318"}
            - {name: OTEL_RESOURCE_ATTRIBUTES, value: "service.name=APP,deployment.environment=production"}
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
          resources: {requests: {cpu: 250m, memory: 256Mi}, limits: {memory: 512Mi}}
          readinessProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 5, failureThreshold: 2}
          livenessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 10, timeoutSeconds: 3}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: config, mountPath: /etc/app, readOnly: true}
            - {name: certificates, mountPath: /etc/tls, readOnly: true}
            - {name: logs, mountPath: /var/log/app}
        - name: log-shipper
          image: registry.example.test/platform/log-shipper:3.2.1
          args: [--input=/var/log/app/*.log, "--output=http://logs.monitoring.svc.cluster.local:3100"]
          resources: {requests: {cpu: 10m, memory: 32Mi}, limits: {memory: 64Mi}}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts: [{name: logs, mountPath: /var/log/app, readOnly: true}]
      volumes:
        - {name: config, configMap: {name: APP-config}}
        - {name: certificates, secret: {secretName: APP-tls}}
        - {name: logs, emptyDir: {sizeLimit: 256Mi}}
