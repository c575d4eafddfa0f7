# Three nodes on one database. Build the image from Containerfile, and first create the secret:
#   kubectl create secret generic campanile --from-literal=store=postgres://... \
#     --from-literal=token="$(openssl rand -hex 24)"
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
  # An old node is stopped only once a new one has been ready for longer than its lease. So a bad
  # image, file or secret stalls the rollout, and the old nodes go on firing.
  minReadySeconds: 20
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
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
      # A Service named campanile would otherwise put CAMPANILE_ variables before every command.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: campanile
      containers:
        - name: campanile
          image: campanile:0.2.0
          args:
            - run
            - /etc/campanile/jobs.toml
            - --grace=1h
            - --log-format=json
            - --listen=0.0.0.0:8080
          ports:
            - name: http
              containerPort: 8080
          env:
            - name: CAMPANILE_STORE
              valueFrom:
                secretKeyRef:
                  name: campanile
                  key: store
            # The API and the dashboard ask for it. The probes need none.
            - name: CAMPANILE_TOKEN
              valueFrom:
                secretKeyRef:
                  name: campanile
                  key: token
          # Nothing answers until the store is open and migrated. This allows an hour for that.
          startupProbe:
            httpGet:
              path: /healthz
              port: http
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 720
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
            periodSeconds: 5
            timeoutSeconds: 5
          # Not /readyz: a restart would not bring the database back, and would cut commands off.
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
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
---
# Draining the cluster's machines evicts one node at a time.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: campanile
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: campanile
