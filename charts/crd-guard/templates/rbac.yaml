{{- define "crd-guard.clusterRules" -}}
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [get, list, watch]
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingwebhookconfigurations]
  resourceNames: [{{ include "crd-guard.name" . }}]
  verbs: [get, list, watch, patch]
{{- if .Values.releaseGate.enabled }}
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
{{- /* To tell whether a conversion webhook's Service exists. */}}
- apiGroups: ['']
  resources: [services]
  verbs: [get]
{{- end }}
{{- if eq .Values.rbac.mode "discover" }}
- apiGroups: [rbac.authorization.k8s.io]
  resources: [clusterroles]
  resourceNames: [{{ include "crd-guard.name" . }}-reader]
  verbs: [get, list, watch, patch, escalate]
{{- else if .Values.rbac.apiGroups }}
- apiGroups: {{ toJson .Values.rbac.apiGroups }}
  resources: ['*']
  verbs: [list, watch]
{{- end }}
{{- end -}}

{{- define "crd-guard.namespaceRules" -}}
- apiGroups: ['']
  resources: [secrets]
  resourceNames: [{{ include "crd-guard.name" . }}-identity]
  verbs: [get, list, watch, patch]
{{- with include "crd-guard.tlsSecret" . }}
- apiGroups: ['']
  resources: [secrets]
  resourceNames: [{{ quote . }}]
  verbs: [get, list, watch]
{{- end }}
- apiGroups: ['']
  resources: [configmaps]
  resourceNames: {{ include "crd-guard.stateNames" . }}
  verbs: [get, list, watch, update]
{{- /* RBAC cannot limit create by name. The admission policy does. */}}
- apiGroups: ['']
  resources: [configmaps]
  verbs: [create]
{{- /*
For snapshots, to which the admission policy limits both. Nothing can limit reading to them, so the guard does
without it: get, list or patch would open every other Secret of the namespace.
*/}}
- apiGroups: ['']
  resources: [secrets]
  verbs: [create, delete]
{{- end -}}

{{- define "crd-guard.eventRules" -}}
- apiGroups: ['']
  resources: [events]
  verbs: [get, create, update]
{{- end -}}

{{ include "crd-guard.role" (dict "root" . "cluster" true "rules" (include "crd-guard.clusterRules" .)) }}
---
{{ include "crd-guard.role" (dict "root" . "rules" (include "crd-guard.namespaceRules" .)) }}
---
{{- /* Events about cluster-scoped objects live in default. */}}
{{ include "crd-guard.role" (dict "root" . "suffix" "events" "namespace" "default" "rules" (include "crd-guard.eventRules" .)) }}
{{- if eq .Values.rbac.mode "discover" }}
---
{{- /* The guard writes this role's rules. Rendered even empty, they would be wiped by each upgrade. */}}
{{ include "crd-guard.role" (dict "root" . "cluster" true "suffix" "reader") }}
{{- end }}
