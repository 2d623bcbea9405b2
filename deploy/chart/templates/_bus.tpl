{{/* Who may say and hear what on NATS, in the server's own format. docs/security.md explains it. */}}
{{- define "sluice.authorization" -}}
{{- $handoff := printf "sluice.handoff.%s" (.Values.instanceId | default "_default" | replace "." "~") -}}
{{- $services := splitList " " (include "sluice.services" .) -}}
authorization {
  users = [
    {
      user: sluice-orchestrator
      password: $SLUICE_ORCHESTRATOR_PASSWORD
      permissions: {
        publish: [
          "{{ $handoff }}.router"
          "{{ $handoff }}.replicas"
          "sluice.events.v1.>"
          "$JS.API.STREAM.INFO.SLUICE_EVENTS"
          "$JS.API.STREAM.CREATE.SLUICE_EVENTS"
          # A new leader reads each Rollout's last event through a consumer that the server names.
          "$JS.API.CONSUMER.CREATE.SLUICE_EVENTS"
          "$JS.API.CONSUMER.MSG.NEXT.SLUICE_EVENTS.*"
        ]
        subscribe: [
          "{{ $handoff }}.orchestrator.*"
          "_INBOX.sluice-orchestrator.>"
        ]
      }
    }
    {{- range $owner := list "router" "replicas" }}
    {
      user: sluice-{{ $owner }}
      password: $SLUICE_{{ upper $owner }}_PASSWORD
      permissions: {
        publish: ["{{ $handoff }}.orchestrator.{{ $owner }}"]
        subscribe: ["{{ $handoff }}.{{ $owner }}"]
      }
    }
    {{- end }}
    {{- if has "analysis" $services }}
    {
      user: sluice-analysis
      password: $SLUICE_ANALYSIS_PASSWORD
      permissions: {
        publish: {deny: [">"]}
        subscribe: {deny: [">"]}
      }
    }
    {{- end }}
    {{- if has "notifier" $services }}
    {
      user: sluice-notifier
      password: $SLUICE_NOTIFIER_PASSWORD
      permissions: {
        publish: [
          "sluice.notifier.>"
          "$JS.API.STREAM.CREATE.SLUICE_NOTIFICATIONS"
          "$JS.API.STREAM.UPDATE.SLUICE_NOTIFICATIONS"
          "$JS.API.STREAM.CREATE.SLUICE_SUBSCRIPTIONS"
          "$JS.API.STREAM.INFO.SLUICE_SUBSCRIPTIONS"
          "$JS.API.STREAM.MSG.GET.SLUICE_SUBSCRIPTIONS"
          {{- include "sluice.consume" (list "SLUICE_EVENTS" "*") | nindent 10 }}
          {{- include "sluice.consume" (list "SLUICE_NOTIFICATIONS" "*") | nindent 10 }}
        ]
        subscribe: ["_INBOX.sluice-notifier.>"]
      }
    }
    {{- end }}
    {{- range .Values.nats.readers }}
    {
      user: {{ quote . }}
      password: ${{ include "sluice.passwordVariable" . }}
      permissions: {
        publish: [
          {{- include "sluice.consume" (list "SLUICE_EVENTS" .) | nindent 10 }}
          "$JS.API.CONSUMER.DURABLE.CREATE.SLUICE_EVENTS.{{ . }}"
          "$JS.API.CONSUMER.DELETE.SLUICE_EVENTS.{{ . }}"
          "$JS.API.STREAM.MSG.GET.SLUICE_EVENTS"
        ]
        subscribe: ["_INBOX.{{ . }}.>"]
      }
    }
    {{- end }}
  ]
}
{{- end }}

{{/* What a durable pull consumer needs. Takes (list stream consumer). Acknowledgements have two formats. */}}
{{- define "sluice.consume" -}}
{{- $consumer := join "." . -}}
"$JS.API.STREAM.INFO.{{ first . }}"
"$JS.API.CONSUMER.INFO.{{ $consumer }}"
"$JS.API.CONSUMER.CREATE.{{ $consumer }}"
"$JS.API.CONSUMER.CREATE.{{ $consumer }}.>"
"$JS.API.CONSUMER.MSG.NEXT.{{ $consumer }}"
"$JS.ACK.{{ $consumer }}.>"
"$JS.ACK.*.*.{{ $consumer }}.>"
{{- end }}
