{{- $name := include "rowdrift.name" . -}}
apiVersion: apps/v1
kind: Deployment
{{ include "rowdrift.metadata" (dict "root" .) }}
spec:
  replicas: {{ .Values.replicas }}
  {{- /* A single daemon may keep its state in SQLite, which two pods must not open at once. */}}
  strategy:
    type: {{ gt (int .Values.replicas) 1 | ternary "RollingUpdate" "Recreate" }}
  selector:
    matchLabels: {{- include "rowdrift.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "rowdrift.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        checksum/config: {{ include "rowdrift.config" . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      serviceAccountName: {{ .Values.serviceAccount.name | default $name }}
      automountServiceAccountToken: false
      # A Service named rowdrift would otherwise set ROWDRIFT_* variables.
      enableServiceLinks: false
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $key, $value := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
      {{- with $value }}
      {{ $key }}: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      containers:
        - name: rowdrift
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - run
            - --config=/etc/rowdrift/rowdrift.yaml
            - --listen=0.0.0.0:9757
            - --log-format={{ .Values.logFormat }}
          env:
            {{- if not (include "rowdrift.stateFromEnv" .) }}
            - name: ROWDRIFT_STATE
              value: sqlite:///var/lib/rowdrift/rowdrift.db
            {{- end }}
            {{- with .Values.env }}{{ toYaml . | nindent 12 }}{{ end }}
          {{- with .Values.envFromSecrets }}
          envFrom:
            {{- range . }}
            - secretRef:
                name: {{ quote . }}
            {{- end }}
          {{- end }}
          ports:
            - name: http
              containerPort: 9757
          startupProbe:
            httpGet: {path: /-/healthy, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /-/healthy, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /-/ready, port: http}
            timeoutSeconds: 5
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext: {{- toYaml .Values.securityContext | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /etc/rowdrift, readOnly: true}
            - {name: state, mountPath: /var/lib/rowdrift}
            # Rows that do not fit in memory are sorted here.
            - {name: tmp, mountPath: /tmp}
            {{- range $index, $secret := .Values.mountedSecrets }}
            - {name: secret-{{ $index }}, mountPath: /etc/rowdrift-secrets/{{ $secret }}, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - name: config
          configMap:
            name: {{ $name }}
        - name: state
          {{- if .Values.persistence.enabled }}
          persistentVolumeClaim:
            claimName: {{ .Values.persistence.existingClaim | default $name | quote }}
          {{- else }}
          emptyDir: {}
          {{- end }}
        - name: tmp
          emptyDir: {}
        {{- range $index, $secret := .Values.mountedSecrets }}
        - name: secret-{{ $index }}
          secret:
            secretName: {{ quote $secret }}
        {{- end }}
        {{- with .Values.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
