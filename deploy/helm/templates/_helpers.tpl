{{/* Short enough for a suffix within the 63 characters of a name. */}}
{{- define "rowdrift.name" -}}
{{- $name := ternary .Release.Name (printf "%s-rowdrift" .Release.Name) (contains "rowdrift" .Release.Name) -}}
{{- $name | trunc 52 | trimSuffix "-" -}}
{{- end }}

{{- define "rowdrift.selector" -}}
app.kubernetes.io/name: rowdrift
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes the root context, and optionally a suffix, labels and annotations. */}}
{{- define "rowdrift.metadata" -}}
{{- $own := include "rowdrift.selector" .root | fromYaml -}}
{{- $_ := set $own "app.kubernetes.io/version" .root.Chart.AppVersion -}}
{{- $_ := set $own "app.kubernetes.io/managed-by" .root.Release.Service -}}
metadata:
  name: {{ include "rowdrift.name" .root }}{{ .suffix | default "" }}
  namespace: {{ .root.Release.Namespace | quote }}
  labels: {{- merge $own (.labels | default dict) | toYaml | nindent 4 }}
  {{- with .annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}

{{/* Not empty if `env` says where the state is. */}}
{{- define "rowdrift.stateFromEnv" -}}
{{- range .Values.env }}{{ if eq .name "ROWDRIFT_STATE" }}yes{{ end }}{{ end -}}
{{- end }}

{{/* The text of rowdrift.yaml. Text that the user gave is kept as it is, since Helm reads YAML 1.1. */}}
{{- define "rowdrift.config" -}}
{{- $given := .Values.config | default dict -}}
{{- $text := kindIs "string" $given | ternary $given (toYaml $given) -}}
{{- $config := fromYaml $text -}}
{{- if $config.Error }}{{ fail (print "config is not valid YAML: " $config.Error) }}{{ end -}}
{{- if not (or $config.pairs $config.databases $config.pipelines $config.audits) -}}
{{- fail "config has nothing to compare; give one, as in --set-file config=rowdrift.yaml" -}}
{{- end -}}
{{- $state := $config.state | default "${ROWDRIFT_STATE}" | toString -}}
{{- if and (regexMatch `^\$\{ROWDRIFT_STATE[:}]` $state) (not (include "rowdrift.stateFromEnv" .)) }}{{ $state = "sqlite:" }}{{ end -}}
{{- if and (gt (int .Values.replicas) 1) (or .Values.persistence.enabled (hasPrefix "sqlite:" $state)) -}}
{{- fail "more than one replica needs a PostgreSQL `state` in config, and persistence.enabled=false" -}}
{{- end -}}
{{- if and (hasPrefix "sqlite://" $state) (not (hasPrefix "sqlite:///" $state)) -}}
{{- fail "a relative `state` would be in the read-only ConfigMap; leave it out to use the volume" -}}
{{- end -}}
{{- if hasPrefix "{" (trim $text) }}{{ $text = toYaml $config }}{{ end -}}
{{ $text }}
{{- if not (hasKey $config "state") }}
state: ${ROWDRIFT_STATE}
{{- end }}
{{- end }}
