# docs/deployment.md has a worked example.

# Build the image from the Dockerfile, and push it to a registry of yours.
image:
  repository: rowdrift
  tag: ""                         # default: the chart's appVersion
  pullPolicy: IfNotPresent
imagePullSecrets: []

# rowdrift.yaml, as values or as text: --set-file config=rowdrift.yaml. It goes into a ConfigMap, so write
# each secret as ${NAME}. Without `state`, the state is a SQLite file on the volume. `listen` has no effect.
config:

# Existing Secrets. Each key becomes a variable for ${NAME}.
envFromSecrets: []
# Existing Secrets, mounted at /etc/rowdrift-secrets/SECRET/KEY, for `password_file` and certificates.
mountedSecrets: []
# More variables, as in a container. ROWDRIFT_STATE here, and not in envFromSecrets, replaces the SQLite file.
env: []

# More than one needs `state: postgres://...` and no volume. One leads, and the others stand by.
replicas: 1

# The volume for a SQLite state. Without it, history and queued alerts end with the pod.
persistence:
  enabled: true
  size: 1Gi
  storageClass: ""
  existingClaim: ""

logFormat: json

service:
  type: ClusterIP
  port: 9757
  annotations: {}

# These two need the Prometheus Operator. `labels` are what your Prometheus selects them by.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s
prometheusRule:
  enabled: false
  labels: {}
  runbookUrl: ""                  # where you publish docs/runbook.md

# A ConfigMap for Grafana's dashboard sidecar.
dashboards:
  enabled: true
  labels:
    grafana_dashboard: "1"
  annotations: {}

# The chart's own has no rights. Annotate it for workload identity, or name an existing one.
serviceAccount:
  name: ""
  annotations: {}

resources:
  requests:
    cpu: 100m
    memory: 256Mi

# These meet the restricted Pod Security Standard.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
extraVolumes: []
extraVolumeMounts: []
