{{/* Leaves room for the longest suffix within the 63 characters of a label value or Service name. */}}
{{- define "crd-guard.name" -}}
{{- $base := .Values.nameOverride | default "crd-guard" -}}
{{- $name := .Values.fullnameOverride | default (contains $base .Release.Name | ternary .Release.Name (print .Release.Name "-" $base)) -}}
{{- regexReplaceAll "^([0-9])" ($name | replace "." "-") "x${1}" | trunc 49 | trimAll "-" -}}
{{- end -}}

{{/* nameOverride leaves this alone: the CLI finds the guard by it, and a Deployment's selector cannot change. */}}
{{- define "crd-guard.selector" -}}
app.kubernetes.io/name: crd-guard
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{/* Labels and annotations. Takes root, and optionally labels and annotations. Selector labels cannot be replaced. */}}
{{- define "crd-guard.marks" -}}
{{- $root := .root -}}
{{- $labels := dict "app.kubernetes.io/version" $root.Chart.AppVersion "app.kubernetes.io/managed-by" $root.Release.Service "helm.sh/chart" (print $root.Chart.Name "-" $root.Chart.Version | replace "+" "_") -}}
{{- range list $root.Values.commonLabels .labels (include "crd-guard.selector" $root | fromYaml) -}}
{{- range $key, $value := . }}{{ $_ := set $labels $key $value }}{{ end -}}
{{- end -}}
{{- $annotations := dict -}}
{{- range list $root.Values.commonAnnotations .annotations -}}
{{- range $key, $value := . }}{{ $_ := set $annotations $key $value }}{{ end -}}
{{- end -}}
labels:
  {{- toYaml $labels | nindent 2 }}
{{- with $annotations }}
annotations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end -}}

{{/* An object's metadata. Takes what "crd-guard.marks" takes, and optionally suffix, and namespace or cluster. */}}
{{- define "crd-guard.metadata" -}}
metadata:
  name: {{ include "crd-guard.name" .root }}{{ with .suffix }}-{{ . }}{{ end }}
  {{- if not .cluster }}
  namespace: {{ .namespace | default .root.Release.Namespace | quote }}
  {{- end }}
  {{- include "crd-guard.marks" . | nindent 2 }}
{{- end -}}

{{/* A role and its binding to the guard's account. Takes what "crd-guard.metadata" takes, and optionally rules. */}}
{{- define "crd-guard.role" -}}
{{- $kind := empty .cluster | ternary "Role" "ClusterRole" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
{{ include "crd-guard.metadata" . }}
{{- with .rules }}
rules:
  {{- . | trim | nindent 2 }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ include "crd-guard.metadata" . }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ include "crd-guard.name" .root }}{{ with .suffix }}-{{ . }}{{ end }}
subjects:
  - kind: ServiceAccount
    name: {{ include "crd-guard.name" .root }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end -}}

{{/* The Secret that the certificate comes from, or nothing when the guard issues its own. */}}
{{- define "crd-guard.tlsSecret" -}}
{{- if eq .Values.tls.source "cert-manager" -}}
{{ include "crd-guard.name" . }}-cert-manager
{{- else if eq .Values.tls.source "secret" -}}
{{ .Values.tls.secretName }}
{{- end -}}
{{- end -}}

{{- define "crd-guard.stateNames" -}}
["crd-guard-evidence", "crd-guard-history", "crd-guard-pause", "crd-guard-problems", "crd-guard-releases", "crd-guard-schemas", "crd-guard-snapshots", "crd-guard-watermarks"]
{{- end -}}

{{/* Kubernetes' own API groups that have a dot, and so look like a CRD's. */}}
{{- define "crd-guard.builtInGroups" -}}
- admissionregistration.k8s.io
- apiextensions.k8s.io
- apiregistration.k8s.io
- authentication.k8s.io
- authorization.k8s.io
- certificates.k8s.io
- coordination.k8s.io
- discovery.k8s.io
- events.k8s.io
- flowcontrol.apiserver.k8s.io
- internal.apiserver.k8s.io
- networking.k8s.io
- node.k8s.io
- rbac.authorization.k8s.io
- resource.k8s.io
- scheduling.k8s.io
- storage.k8s.io
- storagemigration.k8s.io
{{- end -}}

{{/* The files that the pods read, as the data of a ConfigMap. Empty under the default values. */}}
{{- define "crd-guard.files" -}}
{{- with .Values.policy }}
policy.yaml: |
  {{- toPrettyJson . | nindent 2 }}
{{- end }}
{{- with .Values.clientCertificate.ca }}
client-ca.crt: {{ quote . }}
{{- end }}
{{- end -}}
