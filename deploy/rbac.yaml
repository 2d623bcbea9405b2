# What each service may do. Every kind that Sluice changes has one writer, and these roles enforce it.
# The end-to-end tests run the services under exactly this file.
---
apiVersion: v1
kind: Namespace
metadata: {name: sluice-system}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: sluice-orchestrator, namespace: sluice-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: sluice-orchestrator}
rules:
  - {apiGroups: [argoproj.io], resources: [rollouts], verbs: [get, list, watch, patch]}
  - {apiGroups: [argoproj.io], resources: [rollouts/status], verbs: [patch]}
  # The targets of workloadRef.
  - {apiGroups: [apps], resources: [deployments, replicasets], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [podtemplates], verbs: [get, list, watch]}
  - {apiGroups: [argoproj.io], resources: [analysistemplates, clusteranalysistemplates], verbs: [get, list, watch]}
  - {apiGroups: [argoproj.io], resources: [analysisruns], verbs: [get, list, watch, create, patch, delete]}
  # Lets an AnalysisRun's owner reference set blockOwnerDeletion.
  - {apiGroups: [argoproj.io], resources: [rollouts/finalizers], verbs: [update]}
  - {apiGroups: ["", events.k8s.io], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: sluice-orchestrator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: sluice-orchestrator}
subjects: [{kind: ServiceAccount, name: sluice-orchestrator, namespace: sluice-system}]
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: sluice-router, namespace: sluice-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: sluice-router}
rules:
  - {apiGroups: [argoproj.io], resources: [rollouts], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [services], verbs: [get, list, watch, patch]}
  - apiGroups: [networking.istio.io]
    resources: [virtualservices, destinationrules]
    verbs: [get, list, watch, patch]
  - {apiGroups: ["", events.k8s.io], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: sluice-router}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: sluice-router}
subjects: [{kind: ServiceAccount, name: sluice-router, namespace: sluice-system}]
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: sluice-replicas, namespace: sluice-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: sluice-replicas}
rules:
  - {apiGroups: [argoproj.io], resources: [rollouts], verbs: [get, list, watch]}
  # Lets a ReplicaSet's owner reference set blockOwnerDeletion.
  - {apiGroups: [argoproj.io], resources: [rollouts/finalizers], verbs: [update]}
  - {apiGroups: [apps], resources: [replicasets], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [apps], resources: [deployments], verbs: [get, list, watch, patch]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, patch]}
  - {apiGroups: [""], resources: [podtemplates], verbs: [get]}
  - {apiGroups: ["", events.k8s.io], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: sluice-replicas}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: sluice-replicas}
subjects: [{kind: ServiceAccount, name: sluice-replicas, namespace: sluice-system}]
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: sluice-analysis, namespace: sluice-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: sluice-analysis}
rules:
  # A run has no status subresource. `delete` is for ttlStrategy.
  - {apiGroups: [argoproj.io], resources: [analysisruns], verbs: [get, list, watch, patch, delete]}
  # Lets a Job's owner reference set blockOwnerDeletion.
  - {apiGroups: [argoproj.io], resources: [analysisruns/finalizers], verbs: [update]}
  - {apiGroups: [batch], resources: [jobs], verbs: [get, list, watch, create, delete]}
  # Finds a Job whose image cannot be pulled.
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  # One at a time, for an argument's secretKeyRef.
  - {apiGroups: [""], resources: [secrets], verbs: [get]}
  - {apiGroups: ["", events.k8s.io], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: sluice-analysis}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: sluice-analysis}
subjects: [{kind: ServiceAccount, name: sluice-analysis, namespace: sluice-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: sluice-leases, namespace: sluice-system}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch, create, update, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: sluice-leases, namespace: sluice-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: sluice-leases}
subjects:
  - {kind: ServiceAccount, name: sluice-orchestrator, namespace: sluice-system}
  - {kind: ServiceAccount, name: sluice-router, namespace: sluice-system}
  - {kind: ServiceAccount, name: sluice-replicas, namespace: sluice-system}
  - {kind: ServiceAccount, name: sluice-analysis, namespace: sluice-system}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: sluice-notifier, namespace: sluice-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: sluice-notifier}
rules:
  - {apiGroups: [argoproj.io], resources: [rollouts], verbs: [get]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: sluice-notifier}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: sluice-notifier}
subjects: [{kind: ServiceAccount, name: sluice-notifier, namespace: sluice-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: sluice-notifier, namespace: sluice-system}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [argo-rollouts-notification-configmap]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [argo-rollouts-notification-secret]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: sluice-notifier, namespace: sluice-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: sluice-notifier}
subjects: [{kind: ServiceAccount, name: sluice-notifier, namespace: sluice-system}]
