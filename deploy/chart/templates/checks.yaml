{{- /* What the schema cannot say in a way that names the fix. */}}
{{- $nats := .Values.nats }}
{{- if and $nats.url (not $nats.existingSecret) }}
{{- fail "nats.url needs nats.existingSecret: a Secret with a key for each service's login, as in docs/security.md" }}
{{- end }}
{{- if and (not $nats.url) (ne $nats.login "password") }}
{{- fail "the bundled NATS takes passwords; set nats.login to password, or nats.url to a NATS of your own" }}
{{- end }}
{{- if and (not $nats.url) $nats.tls.clientSecretName }}
{{- fail "the bundled NATS asks for no client certificate; remove nats.tls.clientSecretName, or set nats.url" }}
{{- end }}
{{- if and (not $nats.url) (gt (int .Values.events.replicas) (int $nats.nodes)) }}
{{- fail "events.replicas is above nats.nodes; lower it, or leave it at 0" }}
{{- end }}
{{- range $nats.readers }}
{{- if hasPrefix "sluice-" . }}
{{- fail (printf "nats.readers: names that start with sluice- are the services'; rename %s" .) }}
{{- end }}
{{- end }}
