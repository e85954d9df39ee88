{{- /* RBAC says which objects the guard's account may write. This says what it may write in them. */ -}}
{{- $name := include "crd-guard.name" . -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "crd-guard.metadata" (dict "root" . "cluster" true) }}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - apiGroups: [rbac.authorization.k8s.io]
        apiVersions: ['*']
        resources: [clusterroles]
        resourceNames: [{{ $name }}-reader]
        operations: [UPDATE]
        scope: '*'
      - apiGroups: [admissionregistration.k8s.io]
        apiVersions: ['*']
        resources: [validatingwebhookconfigurations]
        resourceNames: [{{ $name }}]
        operations: [UPDATE]
        scope: '*'
      - apiGroups: ['']
        apiVersions: ['*']
        resources: [secrets]
        resourceNames: [{{ $name }}-identity]
        operations: [UPDATE]
        scope: '*'
      - apiGroups: ['']
        apiVersions: ['*']
        resources: [secrets]
        operations: [CREATE, DELETE]
        scope: '*'
      - apiGroups: ['']
        apiVersions: ['*']
        resources: [configmaps]
        operations: [CREATE]
        scope: '*'
      - apiGroups: ['']
        apiVersions: ['*']
        resources: [events]
        operations: [CREATE, UPDATE]
        scope: '*'
  matchConditions:
    - name: the-guards-account
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ $name }}'
  variables:
    - name: resource
      expression: request.resource.resource
    {{- /* Untyped, since one expression meets objects of several kinds. */}}
    - name: new
      expression: dyn(object)
    - name: old
      expression: dyn(oldObject)
  validations:
    - message: crd-guard may create only the ConfigMaps that hold its state
      reason: Forbidden
      expression: >-
        variables.resource != 'configmaps' || object.metadata.name in {{ include "crd-guard.stateNames" . }}
    {{- /*
    Other types mint tokens, and other names could stand in for a Secret that a pod expects. Helm and Argo CD find
    theirs by label, but cannot use one without their keys. Labels stay free, since many clusters add their own.
    */}}
    - message: crd-guard may create only the Secrets that hold snapshots
      reason: Forbidden
      expression: >-
        variables.resource != 'secrets' || request.operation != 'CREATE' || (
        variables.new.?type.orValue('') == 'crd-guard.dev/snapshot'
        && variables.new.metadata.name.startsWith('crd-guard-snapshot-')
        && 'crd-guard.dev/snapshot' in variables.new.metadata.?labels.orValue({})
        && variables.new.?data.orValue({}).all(key, key in ['header', 'chunk', 'sha256']))
    - message: crd-guard may delete only the Secrets that hold snapshots
      reason: Forbidden
      expression: >-
        request.operation != 'DELETE' || (variables.old.?type.orValue('') == 'crd-guard.dev/snapshot'
        && variables.old.metadata.name.startsWith('crd-guard-snapshot-'))
    - message: crd-guard may write only its own Events
      reason: Forbidden
      expression: >-
        variables.resource != 'events' || [variables.new, variables.old].all(event,
        event == null || event.?source.?component.orValue('') == 'crd-guard')
    {{- /* Labels aggregate a role into others, and an owner lets the garbage collector delete an object. */}}
    - message: crd-guard may not change this object's metadata
      reason: Forbidden
      expression: >-
        request.operation != 'UPDATE' || (
        {{- range $index, $field := list "labels" "annotations" "ownerReferences" "finalizers" }}
        {{ if $index }}&& {{ end }}variables.new.metadata.?{{ $field }} == variables.old.metadata.?{{ $field }}
        {{- end }})
    - message: crd-guard may grant itself only list and watch, and only on API groups of custom resources
      reason: Forbidden
      expression: >-
        variables.resource != 'clusterroles' || (!has(variables.new.aggregationRule)
        && (!has(variables.new.rules) || variables.new.rules == null || variables.new.rules.all(rule,
        rule.verbs.all(verb, verb in ['list', 'watch'])
        && !has(rule.nonResourceURLs) && rule.apiGroups.all(group, group.contains('.')
        && !(group in {{ include "crd-guard.builtInGroups" . | fromYamlArray | toJson }})))))
    - message: crd-guard may change only the caBundle of its webhooks and the token in their paths
      reason: Forbidden
      expression: >-
        variables.resource != 'validatingwebhookconfigurations' || (has(variables.new.webhooks)
        && size(variables.new.webhooks) == size(variables.old.webhooks)
        && variables.new.webhooks.all(hook, variables.old.webhooks.exists(was, hook.name == was.name
        {{- range list "rules" "matchConditions" "matchPolicy" "namespaceSelector" "objectSelector" "failurePolicy" "timeoutSeconds" "sideEffects" "admissionReviewVersions" }}
        && hook.?{{ . }} == was.?{{ . }}
        {{- end }}
        {{- range list "url" "service.?namespace" "service.?name" "service.?port" }}
        && hook.clientConfig.?{{ . }} == was.clientConfig.?{{ . }}
        {{- end }}
        && hook.clientConfig.?service.?path.orValue('').matches(
        hook.name == 'releases.crd-guard.dev' ? '^/validate-helm/[0-9a-f]{64}$' : '^/validate/[0-9a-f]{64}$'))))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "crd-guard.metadata" (dict "root" . "cluster" true) }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
