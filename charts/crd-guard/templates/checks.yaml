{{- /* Values that are each valid and wrong together. */ -}}
{{- $values := .Values -}}
{{- if and $values.hostNetwork (eq (int $values.port) 10250) -}}
{{- fail "hostNetwork needs another port: the kubelet listens on 10250. Set port, for example to 10260." -}}
{{- end -}}
{{- if ne (eq $values.tls.source "secret") (not (empty $values.tls.secretName)) -}}
{{- fail "tls.source=secret and tls.secretName go together: set both or neither." -}}
{{- end -}}
{{- if eq $values.tls.secretName (print (include "crd-guard.name" .) "-identity") -}}
{{- fail "tls.secretName names the Secret that the guard writes. Keep your certificate in another." -}}
{{- end -}}
{{- if and $values.tls.issuerRef (ne $values.tls.source "cert-manager") -}}
{{- fail "tls.issuerRef has no effect without tls.source=cert-manager." -}}
{{- end -}}
{{- if and $values.rbac.apiGroups (ne $values.rbac.mode "fixed") -}}
{{- fail "rbac.apiGroups has no effect without rbac.mode=fixed." -}}
{{- end -}}
{{- if and $values.clientCertificate.names (not $values.clientCertificate.ca) -}}
{{- fail "clientCertificate.names has no effect without clientCertificate.ca." -}}
{{- end -}}
