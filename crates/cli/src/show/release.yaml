# A canary at its second step, whose new pods are in trouble. It is 12:00:00.
- kind: Rollout
  metadata:
    {namespace: shop, name: web, uid: ro, generation: 3, creationTimestamp: "2030-01-01T09:00:00Z",
     annotations: {rollout.argoproj.io/revision: "3"}}
  spec:
    replicas: 2
    selector: {matchLabels: {app: web}}
    template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: "web:v3"}]}}
    strategy:
      canary:
        steps: [{setWeight: 25}, {pause: {duration: 10m}}]
        trafficRouting:
          managedRoutes: [{name: beta}]
          istio:
            virtualService: {name: web}
            destinationRule: {name: web, stableSubsetName: stable, canarySubsetName: canary}
  status:
    observedGeneration: "3"
    phase: Paused
    message: CanaryPauseStep
    stableRS: bbb
    currentPodHash: ccc
    currentStepIndex: 1
    controllerPause: true
    pauseConditions: [{reason: CanaryPauseStep, startTime: "2030-01-01T11:57:30Z"}]
    replicas: 4
    updatedReplicas: 2
    availableReplicas: 3
    canary:
      weights: {stable: {weight: 75, podTemplateHash: bbb}, canary: {weight: 25, podTemplateHash: ccc}}
      currentBackgroundAnalysisRunStatus: {name: web-ccc-3, status: Running}
- kind: ReplicaSet
  metadata: &set
    {namespace: shop, name: web-aaa, uid: a, creationTimestamp: "2030-01-01T09:00:00Z",
     ownerReferences: [{uid: ro, controller: true}],
     labels: {rollouts-pod-template-hash: aaa}, annotations: {rollout.argoproj.io/revision: "1"}}
  spec: {replicas: 0, template: {spec: {containers: [{image: "web:v1"}]}}}
- kind: ReplicaSet
  metadata:
    {<<: *set, name: web-bbb, uid: b,
     labels: {rollouts-pod-template-hash: bbb}, annotations: {rollout.argoproj.io/revision: "2"}}
  spec: {replicas: 2, template: {spec: {containers: [{image: "web:v2"}]}}}
  status: {replicas: 2, availableReplicas: 2}
- kind: ReplicaSet
  metadata: &new
    {<<: *set, name: web-ccc, uid: c, creationTimestamp: "2030-01-01T11:57:00Z",
     labels: {rollouts-pod-template-hash: ccc}, annotations: {rollout.argoproj.io/revision: "3"}}
  spec: {replicas: 2, template: {spec: {containers: [{image: "web:v3"}]}}}
  status: {replicas: 2, availableReplicas: 1}
- kind: Pod
  metadata: {<<: *set, name: web-bbb-1, ownerReferences: [{uid: b, controller: true}]}
  status: &ready {phase: Running, conditions: [{type: Ready, status: "True"}]}
- kind: Pod
  metadata: {<<: *set, name: web-bbb-2, ownerReferences: [{uid: b, controller: true}]}
  status: *ready
- kind: Pod
  metadata: {<<: *new, name: web-ccc-1, ownerReferences: [{uid: c, controller: true}]}
  status: *ready
- kind: Pod
  metadata: {<<: *new, name: web-ccc-2, ownerReferences: [{uid: c, controller: true}]}
  status:
    phase: Pending
    containerStatuses:
      - {name: web, image: "web:v3", state: {waiting: {reason: ImagePullBackOff, message: "not found\e[2J"}}}
- kind: AnalysisRun
  metadata: {<<: *new, name: web-ccc-3, labels: {rollouts-pod-template-hash: ccc, rollout-type: Background}}
  spec: {metrics: [{name: success-rate, interval: 1m, failureLimit: 2, provider: {prometheus: {query: up}}}]}
  status:
    phase: Running
    metricResults:
      - {name: success-rate, phase: Running, successful: 2, failed: 1, measurements: [{phase: Failed, value: "[0.93]"}]}
- kind: VirtualService
  metadata: {namespace: shop, name: web}
  spec:
    http:
      - name: beta
        match: [{headers: {beta: {exact: "yes"}}}]
        route: [{destination: {host: web, subset: canary}}]
      - name: primary
        route:
          - {destination: {host: web, subset: stable}, weight: 75}
          - {destination: {host: web, subset: canary}, weight: 25}
- kind: DestinationRule
  metadata: {namespace: shop, name: web}
  spec:
    host: web
    subsets:
      - {name: stable, labels: {rollouts-pod-template-hash: bbb}}
      - {name: canary, labels: {rollouts-pod-template-hash: ccc}}
- kind: Service
  metadata: {namespace: shop, name: web}
  spec: {selector: {rollouts-pod-template-hash: bbb}}
- kind: Service
  metadata: {namespace: shop, name: web-preview}
  spec: {selector: {rollouts-pod-template-hash: ccc}}
