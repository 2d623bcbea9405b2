{{- define "sluice.natsConfig" -}}
{{- $nats := .Values.nats -}}
server_name: $POD_NAME
port: 4222
http_port: 8222
jetstream {
  store_dir: /data
  max_memory_store: 64M
  # Of a volume's Gi, the 7% beyond as many G are left to the file system.
  max_file_store: {{ trimSuffix "i" $nats.storage.size }}
}
{{- if $nats.tls.secretName }}
tls {cert_file: /etc/nats-tls/tls.crt, key_file: /etc/nats-tls/tls.key}
{{- end }}
{{- if gt (int $nats.nodes) 1 }}
cluster {
  name: sluice
  port: 6222
  # Clients know every node by name.
  no_advertise: true
  advertise: $ROUTE_ADDRESS
  routes: $ROUTES
  authorization {user: sluice-routes, password: $SLUICE_ROUTES_PASSWORD}
  {{- if $nats.tls.secretName }}
  tls {cert_file: /etc/nats-tls/tls.crt, key_file: /etc/nats-tls/tls.key, ca_file: /etc/nats-tls/ca.crt}
  {{- end }}
}
{{- end }}
include users.conf
{{- end }}
