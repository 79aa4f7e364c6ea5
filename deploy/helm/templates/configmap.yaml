apiVersion: v1
kind: ConfigMap
{{ include "rowdrift.metadata" (dict "root" .) }}
data: {{- dict "rowdrift.yaml" (include "rowdrift.config" .) | toYaml | nindent 2 }}
