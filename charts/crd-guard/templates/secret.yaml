{{- /* The replicas fill it. The chart makes it because the right to create Secrets can mint account tokens. */ -}}
apiVersion: v1
kind: Secret
{{ include "crd-guard.metadata" (dict "root" . "suffix" "identity") }}
type: Opaque
