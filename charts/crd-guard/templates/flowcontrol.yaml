{{- /*
A CRD update holds a seat in the API server while it waits for the guard. Service accounts share their seats,
so a controller's burst would leave none for the lists that its own updates wait for.
*/ -}}
{{- if .Values.flowControl.enabled -}}
{{- $name := include "crd-guard.name" . -}}
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
{{ include "crd-guard.metadata" (dict "root" . "cluster" true) }}
spec:
  type: Limited
  limited:
    nominalConcurrencyShares: {{ .Values.flowControl.shares }}
    {{- /* Lent seats take up to 10 s to come back, which is a review's whole time. */}}
    lendablePercent: 0
    limitResponse:
      type: Queue
      queuing: { queues: 1, handSize: 1, queueLengthLimit: 200 }
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
{{ include "crd-guard.metadata" (dict "root" . "cluster" true) }}
spec:
  priorityLevelConfiguration:
    name: {{ $name }}
  {{- /* Ahead of the built-in schemas for service accounts, the first of which has 900. */}}
  matchingPrecedence: 850
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount:
            name: {{ $name }}
            namespace: {{ .Release.Namespace | quote }}
      resourceRules:
        - { verbs: ['*'], apiGroups: ['*'], resources: ['*'], namespaces: ['*'], clusterScope: true }
      nonResourceRules:
        - { verbs: ['*'], nonResourceURLs: ['*'] }
{{- end }}
