{{- if .Values.podMonitor.enabled }}
{{- range splitList " " (include "sluice.deployments" .) }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "sluice.metadata" (list $ .) | nindent 2 }}
    {{- with $.Values.podMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "sluice.selector" (list $ .) | nindent 6 }}
  podMetricsEndpoints:
    # So that `namespace` stays the Rollout's.
    - {port: metrics, honorLabels: true}
{{- end }}
{{- end }}
