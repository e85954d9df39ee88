{{- /* caBundle and path are the guard's to set. Rendered even empty, they would be wiped by each upgrade. */ -}}
{{- define "crd-guard.call" -}}
admissionReviewVersions: [v1]
sideEffects: NoneOnDryRun
matchPolicy: Equivalent
timeoutSeconds: {{ .Values.timeoutSeconds }}
clientConfig:
  service:
    name: {{ include "crd-guard.name" . }}
    namespace: {{ .Release.Namespace | quote }}
    port: {{ .Values.service.port }}
{{- end -}}

{{- define "crd-guard.crdRules" -}}
- apiGroups: [apiextensions.k8s.io]
  apiVersions: [v1]
  resources: [customresourcedefinitions]
  operations: [UPDATE, DELETE]
  scope: Cluster
- apiGroups: [apiextensions.k8s.io]
  apiVersions: [v1]
  resources: [customresourcedefinitions/status]
  operations: [UPDATE]
  scope: Cluster
{{- end -}}

{{- /* Most status writes are the API server's own, to establish a CRD. Only a trim needs a verdict. */ -}}
{{- define "crd-guard.needsVerdict" -}}
- name: no-routine-status-write
  expression: >-
    request.?subResource.orValue('') != 'status'
    || oldObject.status.storedVersions.exists(version, !(version in object.status.storedVersions))
{{- end -}}

{{- /* One webhook takes the requests for which this holds and the other takes the rest, so none is reviewed twice. */ -}}
{{- define "crd-guard.isDangerous" -}}
{{- $failOpen := .Values.failOpen -}}
[object, oldObject].all(crd, crd == null || crd.metadata.?labels[?'crd-guard.dev/fail-open'].orValue('') != 'true')
&& (request.operation == 'DELETE' || request.?subResource.orValue('') == 'status' || (
!(oldObject.spec.group in {{ toJson ($failOpen.apiGroups | default list) }})
&& !(request.userInfo.?username.orValue('') in {{ toJson ($failOpen.users | default list) }})
&& !request.userInfo.?groups.orValue([]).exists(group, group in {{ toJson ($failOpen.userGroups | default list) }})
&& (object.spec.?conversion.?strategy != oldObject.spec.?conversion.?strategy
|| object.spec.?preserveUnknownFields != oldObject.spec.?preserveUnknownFields
|| object.spec.scope != oldObject.spec.scope
|| object.spec.names.kind != oldObject.spec.names.kind
|| object.spec.versions != oldObject.spec.versions)))
{{- end -}}

apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
{{- /* Without the annotation AKS rewrites the selectors, which shows as drift. */}}
{{ include "crd-guard.metadata" (dict "root" . "cluster" true "annotations" (dict "admissions.enforcer/disabled" "true")) }}
webhooks:
  - name: changes.crd-guard.dev
    failurePolicy: {{ .Values.failurePolicy | default (eq .Values.mode "enforce" | ternary "Fail" "Ignore") }}
    {{- include "crd-guard.call" . | nindent 4 }}
    rules:
      {{- include "crd-guard.crdRules" . | nindent 6 }}
    matchConditions:
      {{- include "crd-guard.needsVerdict" . | nindent 6 }}
      - name: dangerous
        expression: >-
          {{- include "crd-guard.isDangerous" . | nindent 10 }}
  - name: fail-open.crd-guard.dev
    failurePolicy: Ignore
    {{- include "crd-guard.call" . | nindent 4 }}
    rules:
      {{- include "crd-guard.crdRules" . | nindent 6 }}
    matchConditions:
      {{- include "crd-guard.needsVerdict" . | nindent 6 }}
      - name: not-dangerous
        expression: >-
          !(
          {{- include "crd-guard.isDangerous" . | nindent 10 }})
  {{- if .Values.releaseGate.enabled }}
  - name: releases.crd-guard.dev
    failurePolicy: Ignore
    {{- include "crd-guard.call" . | nindent 4 }}
    rules:
      - apiGroups: ['']
        apiVersions: [v1]
        resources: [secrets]
        operations: [CREATE, UPDATE]
        scope: Namespaced
    objectSelector:
      matchLabels:
        owner: helm
    matchConditions:
      {{- /* How a revision ended decides which manifest Helm compares the next upgrade with. */}}
      - name: revision-starts-or-ends
        expression: >-
          request.operation == 'CREATE'
          ? object.metadata.?labels.?status.orValue('') in ['pending-install', 'pending-upgrade', 'pending-rollback']
          : object.metadata.?labels.?status.orValue('') in ['deployed', 'failed', 'superseded', 'uninstalling']
  {{- end }}
