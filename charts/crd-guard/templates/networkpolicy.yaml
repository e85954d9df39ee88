{{- if .Values.networkPolicy.enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "crd-guard.metadata" (dict "root" .) }}
spec:
  podSelector:
    matchLabels:
      {{- include "crd-guard.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports:
        - { port: {{ .Values.port }}, protocol: TCP }
      {{- with .Values.networkPolicy.from }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
  egress:
    - ports:
        {{- range .Values.networkPolicy.apiServerPorts }}
        - { port: {{ . }}, protocol: TCP }
        {{- end }}
      {{- with .Values.networkPolicy.to }}
      to:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- /* AKS, for one, can give pods the API server by name. */}}
    - ports:
        - { port: 53, protocol: UDP }
        - { port: 53, protocol: TCP }
{{- end }}
