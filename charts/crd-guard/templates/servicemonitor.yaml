{{- if .Values.serviceMonitor.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "crd-guard.metadata" (dict "root" . "labels" .Values.serviceMonitor.labels) }}
spec:
  selector:
    matchLabels:
      {{- include "crd-guard.selector" . | nindent 6 }}
  endpoints:
    - port: https
      scheme: https
      path: /metrics
      interval: {{ .Values.serviceMonitor.interval }}
      {{- /* The operator adds an endpoint label of its own, which would rename the guard's. */}}
      honorLabels: true
      tlsConfig:
        serverName: {{ include "crd-guard.name" . }}.{{ .Release.Namespace }}.svc
        ca:
          secret:
            name: {{ include "crd-guard.name" . }}-identity
            key: ca-bundle.crt
{{- end }}
