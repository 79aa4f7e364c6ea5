{{- if .Values.dashboards.enabled }}
{{- $files := .Files.Glob "files/dashboards/*.json" }}
{{- if not $files }}{{ fail "files/dashboards is a symbolic link into the repository, and did not survive a copy" }}{{ end }}
apiVersion: v1
kind: ConfigMap
{{ include "rowdrift.metadata" (dict "root" . "suffix" "-dashboards" "labels" .Values.dashboards.labels "annotations" .Values.dashboards.annotations) }}
data:
  {{- /* The sidecar puts every chart's files in one folder. */}}
  {{- range $path, $_ := $files }}
  rowdrift-{{ base $path }}: | {{- $.Files.Get $path | nindent 4 }}
  {{- end }}
{{- end }}
