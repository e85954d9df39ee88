{{- $name := include "crd-guard.name" . -}}
{{- $files := include "crd-guard.files" . | trim -}}
{{- $podAnnotations := deepCopy (.Values.podAnnotations | default dict) -}}
{{- $volumes := .Values.extraVolumes | default list -}}
{{- $mounts := .Values.extraVolumeMounts | default list -}}
{{- if $files -}}
{{- $_ := set $podAnnotations "checksum/config" (sha256sum $files) -}}
{{- $volumes = prepend $volumes (dict "name" "crd-guard-config" "configMap" (dict "name" (print $name "-config"))) -}}
{{- $mounts = prepend $mounts (dict "name" "crd-guard-config" "mountPath" "/etc/crd-guard" "readOnly" true) -}}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
{{ include "crd-guard.metadata" (dict "root" .) }}
spec:
  replicas: {{ .Values.replicaCount }}
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      {{- /* On the host's network a new pod may have to wait for an old one's port. */}}
      maxUnavailable: {{ .Values.hostNetwork | ternary 1 0 }}
  selector:
    matchLabels:
      {{- include "crd-guard.selector" . | nindent 6 }}
  template:
    metadata:
      {{- include "crd-guard.marks" (dict "root" . "labels" .Values.podLabels "annotations" $podAnnotations) | nindent 6 }}
    spec:
      serviceAccountName: {{ $name }}
      automountServiceAccountToken: true
      enableServiceLinks: false
      {{- /* The shutdown delay, the longest review, and room to spare. */}}
      terminationGracePeriodSeconds: 45
      {{- range $key, $value := pick .Values "hostNetwork" "priorityClassName" "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
      {{- if $value }}
      {{- dict $key $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- with .Values.topologySpreadConstraints }}
      topologySpreadConstraints:
        {{- range . }}
        {{- $constraint := deepCopy . }}
        {{- if not .labelSelector }}
        {{- $_ := set $constraint "labelSelector" (dict "matchLabels" (include "crd-guard.selector" $ | fromYaml)) }}
        {{- end }}
        {{- list $constraint | toYaml | nindent 8 }}
        {{- end }}
      {{- end }}
      {{- with .Values.podSecurityContext }}
      securityContext:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: crd-guard
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}{{ with .Values.image.digest }}@{{ . }}{{ end }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - serve
            - '--host=::'
            - --port={{ .Values.port }}
            - --mode={{ .Values.mode }}
            - --namespace={{ .Release.Namespace }}
            - --webhook={{ $name }}
            - --identity-secret={{ $name }}-identity
            {{- with include "crd-guard.tlsSecret" . }}
            - --tls-secret={{ . }}
            {{- else }}
            - --tls-lifetime={{ .Values.tls.lifetime }}
            - --ca-lifetime={{ .Values.tls.caLifetime }}
            {{- end }}
            {{- if eq .Values.rbac.mode "discover" }}
            - --reader-role={{ $name }}-reader
            {{- end }}
            {{- if .Values.releaseGate.enabled }}
            - --authorize-releases
            {{- with include "crd-guard.ungatedNamespaces" . }}
            - --ungated-namespaces={{ . }}
            {{- end }}
            {{- end }}
            - --shutdown-delay=5s
            {{- /* `helm upgrade --reuse-values` from a release without these leaves them undefined. */}}
            {{- with (.Values.snapshots).retention }}
            - --snapshot-retention={{ . }}
            {{- end }}
            {{- with (.Values.snapshots).maxSize }}
            - --snapshot-max-size={{ . }}
            {{- end }}
            {{- if .Values.policy }}
            - --policy=/etc/crd-guard/policy.yaml
            {{- end }}
            {{- if .Values.clientCertificate.ca }}
            - --client-ca=/etc/crd-guard/client-ca.crt
            {{- end }}
            {{- range .Values.clientCertificate.names }}
            - {{ print "--client-name=" . | quote }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - name: https
              containerPort: {{ .Values.port }}
              protocol: TCP
          startupProbe:
            httpGet: { path: /healthz, port: https, scheme: HTTPS }
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 90
          readinessProbe:
            httpGet: { path: /readyz, port: https, scheme: HTTPS }
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: https, scheme: HTTPS }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          {{- range $key, $value := pick .Values "resources" "securityContext" }}
          {{- if $value }}
          {{- dict $key $value | toYaml | nindent 10 }}
          {{- end }}
          {{- end }}
          {{- with .Values.extraEnv }}
          env:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- with $mounts }}
          volumeMounts:
            {{- toYaml . | nindent 12 }}
          {{- end }}
      {{- with $volumes }}
      volumes:
        {{- toYaml . | nindent 8 }}
      {{- end }}
