apiVersion: v1
kind: Service
{{ include "crd-guard.metadata" (dict "root" . "labels" .Values.service.labels "annotations" .Values.service.annotations) }}
spec:
  selector:
    {{- include "crd-guard.selector" . | nindent 4 }}
  ports:
    - name: https
      port: {{ .Values.service.port }}
      targetPort: https
      protocol: TCP
