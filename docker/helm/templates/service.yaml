# Headless, because an array lives in one pod: clients must name it rather than be balanced.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "arrayd.name" . }}
  labels: {{- include "arrayd.labels" . | nindent 4 }}
spec:
  clusterIP: None
  # A draining pod is not ready, but its clients still need its name to fetch their jobs.
  publishNotReadyAddresses: true
  selector: {{- include "arrayd.selector" . | nindent 4 }}
  ports:
    - {name: {{ include "arrayd.scheme" . }}, port: 7070, targetPort: http}
    - {name: zmq, port: 7071, targetPort: zmq}
