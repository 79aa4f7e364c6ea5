{{- if .Values.prometheusRule.enabled }}
{{- $text := .Files.Get "files/rules.yaml" }}
{{- if .Values.serviceMonitor.enabled }}
{{- /* Only then is the job's name known. */}}
{{- $text = replace `job=~".+"` (printf "job=%q, namespace=%q" (include "rowdrift.name" .) .Release.Namespace) $text }}
{{- end }}
{{- $groups := (fromYaml $text).groups | required "files/rules.yaml is a symbolic link into the repository, and did not survive a copy" }}
{{- with $url := .Values.prometheusRule.runbookUrl }}
{{- range $groups }}
{{- range .rules }}
{{- $_ := set .annotations "runbook_url" (printf "%s#%s" $url (lower .alert)) }}
{{- end }}
{{- end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "rowdrift.metadata" (dict "root" . "labels" .Values.prometheusRule.labels) }}
spec:
  groups: {{- toYaml $groups | nindent 4 }}
{{- end }}
