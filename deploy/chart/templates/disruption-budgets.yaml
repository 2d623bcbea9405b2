{{- $components := splitList " " (include "sluice.deployments" .) }}
{{- if not .Values.nats.url }}{{ $components = append $components "nats" }}{{ end }}
{{- range $components }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "sluice.metadata" (list $ .) | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "sluice.selector" (list $ .) | nindent 6 }}
{{- end }}
