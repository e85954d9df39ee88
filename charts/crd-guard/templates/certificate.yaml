{{- if eq .Values.tls.source "cert-manager" -}}
{{- $name := include "crd-guard.name" . -}}
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "crd-guard.metadata" (dict "root" .) }}
spec:
  secretName: {{ include "crd-guard.tlsSecret" . }}
  commonName: crd-guard
  dnsNames:
    - {{ $name }}.{{ .Release.Namespace }}.svc
  duration: {{ .Values.tls.lifetime }}
  issuerRef:
    {{- .Values.tls.issuerRef | default (dict "name" $name "kind" "Issuer") | toYaml | nindent 4 }}
{{- if not .Values.tls.issuerRef }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "crd-guard.metadata" (dict "root" .) }}
spec:
  selfSigned: {}
{{- end }}
{{- end }}
