{{- with include "crd-guard.files" . | trim -}}
apiVersion: v1
kind: ConfigMap
{{ include "crd-guard.metadata" (dict "root" $ "suffix" "config") }}
data:
  {{- . | nindent 2 }}
{{- end }}
