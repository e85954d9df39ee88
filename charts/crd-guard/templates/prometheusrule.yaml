{{- /* Takes a label and a selector. increase() alone misses a counter whose first sample is already 1. */ -}}
{{- define "crd-guard.rose" -}}
{{- $series := index . 1 -}}
{{- printf "sum by (namespace, %s) (increase(%s[15m]) > 0 or (%s > 0 unless %s offset 15m))" (first .) $series $series $series | quote -}}
{{- end -}}

{{- if .Values.prometheusRule.enabled -}}
{{- $here := printf "namespace='%s'" .Release.Namespace -}}
{{- $findings := print "crd_guard_findings_total{" $here -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "crd-guard.metadata" (dict "root" . "labels" .Values.prometheusRule.labels) }}
spec:
  groups:
    - name: crd-guard
      rules:
        - alert: CrdGuardDenied
          expr: {{ include "crd-guard.rose" (list "rule" (print $findings ",outcome='denied'}")) }}
          labels: { severity: warning }
          annotations:
            summary: A CRD change was denied.
            description: 'Rule {{ "{{ $labels.rule }}" }} denied a change. `crd-guard history` says which.'
        - alert: CrdGuardWouldDeny
          expr: {{ include "crd-guard.rose" (list "rule" (print $findings ",outcome='would_deny'}")) }}
          labels: { severity: warning }
          annotations:
            summary: A CRD change went through that enforce mode would deny.
            description: 'Rule {{ "{{ $labels.rule }}" }} would have denied a change. `crd-guard history` says which.'
        - alert: CrdGuardDowngrade
          expr: {{ include "crd-guard.rose" (list "rule" (print $findings ",rule='helm-downgrade'}")) }}
          labels: { severity: warning }
          annotations:
            summary: A CRD went back to an older version.
            description: '`kubectl get events -n default` says which.'
        - alert: CrdGuardStaleCrds
          expr: {{ include "crd-guard.rose" (list "rule" (print $findings ",rule='crd-stale'}")) }}
          labels: { severity: warning }
          annotations:
            summary: A Helm upgrade left CRDs at an older version than its chart has.
            description: '`kubectl get events -n default` says which, and `crd-guard apply` upgrades them.'
        - alert: CrdGuardEvidenceFailing
          expr: {{ include "crd-guard.rose" (list "cause" (print "crd_guard_evidence_failures_total{" $here "}")) }}
          labels: { severity: warning }
          annotations:
            summary: The guard could not look at a CRD's objects, so it may deny safe changes.
            description: 'The cause is {{ "{{ $labels.cause }}" }}.'
        - alert: CrdGuardStateFailing
          expr: {{ include "crd-guard.rose" (list "state" (print "crd_guard_state_errors_total{" $here "}")) }}
          labels: { severity: warning }
          annotations:
            summary: The guard could not read or write its state.
            description: 'Its log says what is wrong with {{ "{{ $labels.state }}" }}.'
        - alert: CrdGuardSnapshotFailing
          expr: {{ include "crd-guard.rose" (list "cause" (print "crd_guard_snapshot_failures_total{" $here "}")) }}
          labels: { severity: warning }
          annotations:
            summary: A snapshot is partial or was not saved, so a loss may be beyond restoring.
            description: 'The cause is {{ "{{ $labels.cause }}" }}. `kubectl get events -n default` says for which CRD.'
        - alert: CrdGuardObjectsUnlistable
          expr: max by (namespace) (crd_guard_unlistable_crds{ {{- $here -}} }) > 0
          for: 1m
          labels: { severity: critical }
          annotations:
            summary: A CRD's objects cannot be listed.
            description: '`crd-guard status` gives the cause and the repair.'
        - alert: CrdGuardUnjudgedChange
          expr: max by (namespace) (crd_guard_unjudged_crds{ {{- $here -}} }) > 0
          labels: { severity: warning }
          annotations:
            summary: A CRD changed while the guard was not asked.
            description: 'Hidden values can be saved until the objects are next written: see `crd-guard status`.'
        - alert: CrdGuardPaused
          expr: max by (namespace) (crd_guard_pause_active{ {{- $here -}} }) > 0
          labels: { severity: info }
          annotations:
            summary: A pause is in force, so harmful CRD changes go through.
            description: It ends by itself, or with `crd-guard resume`.
        - alert: CrdGuardCertificateExpiring
          expr: min by (namespace) (crd_guard_certificate_expiry_timestamp_seconds{ {{- $here -}} }) - time() < 7 * 86400
          for: 15m
          labels: { severity: critical }
          annotations:
            summary: The guard's certificate expires within a week.
            description: The API server cannot call the guard after that. Its log says why renewal fails.
{{- end }}
