{{- /* Its Deployment is in services.yaml, and its NetworkPolicy in network-policies.yaml. */}}
{{- if .Values.dashboard.enabled }}
{{- $it := list $ "dashboard" }}
---
# No role is bound to it: each request has its user's rights.
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "sluice.metadata" $it | nindent 2 }}
automountServiceAccountToken: false
---
apiVersion: v1
kind: Service
metadata:
  {{- include "sluice.metadata" $it | nindent 2 }}
spec:
  selector:
    {{- include "sluice.selector" $it | nindent 4 }}
  ports:
    - {name: http, port: 3100, targetPort: http}
{{- end }}
