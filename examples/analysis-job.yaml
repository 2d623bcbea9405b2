# A canary that a Job tests before it goes on. The Job's exit code is the verdict: see docs/analysis.md.
---
apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata: {name: smoke-test}
spec:
  args:
    - {name: exit-code}
  metrics:
    - name: smoke-test
      provider:
        job:
          spec:
            backoffLimit: 0
            activeDeadlineSeconds: 300
            template:
              spec:
                restartPolicy: Never
                containers:
                  - {name: test, image: "busybox:1.37", command: [sh, -c, "sleep 2; exit {{args.exit-code}}"]}
---
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata:
  name: web
  annotations: {example.test/exit-code: "0"}
spec:
  replicas: 4
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - {name: web, image: "example.test/web:v1"}
  strategy:
    canary:
      steps:
        - setWeight: 25
        - analysis:
            templates: [{templateName: smoke-test}]
            args:
              - name: exit-code
                valueFrom: {fieldRef: {fieldPath: "metadata.annotations['example.test/exit-code']"}}
