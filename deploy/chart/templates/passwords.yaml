{{- /* The passwords are drawn in the cluster, so that rendering is deterministic and no manifest holds one. */}}
{{- if not .Values.nats.existingSecret }}
{{- $it := list $ "passwords" }}
{{- $hook := dict "helm.sh/hook" "pre-install,pre-upgrade" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $secret := dict "apiGroups" (list "") "resources" (list "secrets") }}
{{- $rules := list
  (merge (dict "verbs" (list "create")) $secret)
  (merge (dict "verbs" (list "get" "update") "resourceNames" (list (include "sluice.secret" .))) $secret) }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "sluice.metadata" $it | nindent 2 }}
  annotations:
    {{- toYaml $hook | nindent 4 }}
{{- include "sluice.grant" (dict "root" $ "name" "passwords" "namespace" .Release.Namespace "rules" $rules "components" (list "passwords") "annotations" $hook) }}
{{- if .Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "sluice.metadata" $it | nindent 2 }}
  annotations:
    {{- toYaml $hook | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "sluice.selector" $it | nindent 6 }}
  policyTypes: [Ingress, Egress]
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53}{{ range .Values.networkPolicy.apiServerPorts }}, {port: {{ . }}}{{ end }}]
{{- end }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "sluice.metadata" $it | nindent 2 }}
  annotations:
    {{- toYaml $hook | nindent 4 }}
    helm.sh/hook-weight: "1"
spec:
  # A Job cannot be changed, so it must be gone before plain manifests are applied again.
  ttlSecondsAfterFinished: 120
  template:
    metadata:
      labels:
        {{- include "sluice.podLabels" $it | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "sluice.name" . }}-passwords
      restartPolicy: OnFailure
      {{- include "sluice.podSpec" $it | nindent 6 }}
      containers:
        - name: passwords
          {{- include "sluice.image" . | nindent 10 }}
          command: [sluice-passwords, secret, {{ include "sluice.secret" . }}]
          args: {{ splitList " " (include "sluice.natsUsers" .) | toJson }}
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {cpu: 500m, memory: 128Mi}
          {{- include "sluice.containerSecurity" . | nindent 10 }}
          terminationMessagePolicy: FallbackToLogsOnError
{{- end }}
