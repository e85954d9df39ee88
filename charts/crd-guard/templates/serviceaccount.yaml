apiVersion: v1
kind: ServiceAccount
{{ include "crd-guard.metadata" (dict "root" . "labels" .Values.serviceAccount.labels "annotations" .Values.serviceAccount.annotations) }}
