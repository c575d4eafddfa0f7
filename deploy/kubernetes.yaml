# Three nodes on one database. Build the image from Containerfile, and first create the secret:
#   kubectl create secret generic campanile --from-literal=store=postgres://...
apiVersion: v1
kind: ConfigMap
metadata:
  name: campanile
data:
  jobs.toml: |
    [jobs.hello]
    command = 'echo "hello from $CAMPANILE_NODE"'
    every = "1m"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: campanile
spec:
  replicas: 3
  selector:
    matchLabels:
      app.kubernetes.io/name: campanile
  template:
    metadata:
      labels:
        app.kubernetes.io/name: campanile
    spec:
      # On SIGTERM a node claims nothing more, and its peers fire from then on. It stays only to let
      # its running commands end, so a long period costs nothing when there are none. When the
      # period is over Kubernetes kills the pod, and a command that is cut off counts as failed
      # unless its job says `rerun = true`; the default of 30 s would do that to every backup.
      # Set --grace above your longest job, and this a minute above --grace: that leaves the node
      # time to end a command that overruns, and to record it.
      terminationGracePeriodSeconds: 3660
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
      containers:
        - name: campanile
          image: campanile:0.1.0
          args: [run, /etc/campanile/jobs.toml, --grace, 1h, --log-format, json]
          env:
            - name: CAMPANILE_STORE
              valueFrom:
                secretKeyRef:
                  name: campanile
                  key: store
          securityContext:
            allowPrivilegeEscalation: false
          resources:
            # Add what your commands need.
            requests:
              cpu: 50m
              memory: 64Mi
          volumeMounts:
            # After a change to the file: kubectl rollout restart deployment/campanile
            - name: jobs
              mountPath: /etc/campanile
              readOnly: true
      volumes:
        - name: jobs
          configMap:
            name: campanile
