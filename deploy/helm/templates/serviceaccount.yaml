{{- if not .Values.serviceAccount.name }}
apiVersion: v1
kind: ServiceAccount
{{ include "rowdrift.metadata" (dict "root" . "annotations" .Values.serviceAccount.annotations) }}
automountServiceAccountToken: false
{{- end }}
