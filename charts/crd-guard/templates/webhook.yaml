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

{{- /* With commas between. An upgrade from 0.1.0 with --reuse-values has no such value. */ -}}
{{- define "crd-guard.ungatedNamespaces" -}}
{{ dig "skipNamespaces" (list "kube-system" "kube-flannel" "tigera-operator") .Values.releaseGate | join "," }}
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

{{- /* Someone takes the cleanup finalizer off a CRD that is being deleted. The API server's own removal ends a cleanup. */ -}}
{{- define "crd-guard.isStrip" -}}
{{- $isHeld := "metadata.?finalizers.orValue([]).exists(name, name == 'customresourcecleanup.apiextensions.k8s.io')" -}}
(has(oldObject.metadata.deletionTimestamp) && request.userInfo.?username.orValue('') != 'system:apiserver'
&& oldObject.{{ $isHeld }}
&& !object.{{ $isHeld }})
{{- end -}}

{{- /* Most status writes are the API server's own, to establish a CRD. Only a trim or a strip needs a verdict. */ -}}
{{- define "crd-guard.needsVerdict" -}}
- name: no-routine-status-write
  expression: >-
    request.?subResource.orValue('') != 'status'
    || oldObject.status.storedVersions.exists(version, !(version in object.status.storedVersions))
    || {{ include "crd-guard.isStrip" . | indent 4 | trim }}
{{- end -}}

{{- /*
Helm takes over a CRD that it has not written before. If that fails, --atomic and Flux uninstall the release, which
deletes all that it adopted: far worse than a schema change that nobody judged.
*/ -}}
{{- define "crd-guard.isAdoption" -}}
{{- $name := "metadata.?annotations[?'meta.helm.sh/release-name']" -}}
{{- $namespace := "metadata.?annotations[?'meta.helm.sh/release-namespace']" -}}
{{- $byHelm := "metadata.?managedFields.orValue([]).exists(entry, entry.?manager.orValue('').contains('helm'))" -}}
(object.{{ $name }}.hasValue() && object.{{ $byHelm }}
&& (object.{{ $name }} != oldObject.{{ $name }}
|| object.{{ $namespace }} != oldObject.{{ $namespace }}
|| !oldObject.{{ $byHelm }}))
{{- end -}}

{{- /*
One webhook takes the requests for which this holds and the other takes the rest, so none is reviewed twice.
The garbage collector retries a refused deletion for ever, so it would be the first through a label meant for others.
*/ -}}
{{- define "crd-guard.isDangerous" -}}
{{- $failOpen := .Values.failOpen -}}
([object, oldObject].all(crd, crd == null || crd.metadata.?labels[?'crd-guard.dev/fail-open'].orValue('') != 'true')
|| request.userInfo.?username.orValue('') in
['system:serviceaccount:kube-system:generic-garbage-collector', 'system:kube-controller-manager'])
&& (request.operation == 'DELETE' || request.?subResource.orValue('') == 'status'
|| {{ include "crd-guard.isStrip" . }} || (
!{{ include "crd-guard.isAdoption" . }}
&& !(oldObject.spec.group in {{ toJson ($failOpen.apiGroups | default list) }})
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
    {{- with include "crd-guard.ungatedNamespaces" . }}
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: {{ splitList "," . | toJson }}
    {{- end }}
    matchConditions:
      {{- /* Its own release may be what mends a guard that is down. */}}
      - name: not-the-guards-release
        expression: >-
          request.?namespace.orValue('') != {{ toJson .Release.Namespace }}
          || object.metadata.?labels.?name.orValue('') != {{ toJson .Release.Name }}
      {{- /* How a revision ended decides which manifest Helm compares the next upgrade with. */}}
      - name: revision-starts-or-ends
        expression: >-
          request.operation == 'CREATE'
          ? object.metadata.?labels.?status.orValue('') in ['pending-install', 'pending-upgrade', 'pending-rollback']
          : object.metadata.?labels.?status.orValue('') in ['deployed', 'failed', 'superseded', 'uninstalling']
  {{- end }}
