# For hosts: one address, which leads to a broker that is ready.
apiVersion: v1
kind: Service
metadata:
  name: hookgate
spec:
  selector: { app.kubernetes.io/name: hookgate }
  ports:
    - { name: grpc, port: 7443, targetPort: grpc }
---
# For plugins: a DNS record for every broker. A broker is not ready until its plugins have
# connected, so they must be able to find it before then.
apiVersion: v1
kind: Service
metadata:
  name: hookgate-all
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: { app.kubernetes.io/name: hookgate }
  ports:
    - { name: grpc, port: 7443, targetPort: grpc }
    - { name: http, port: 9090, targetPort: http }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hookgate
spec:
  replicas: 2
  strategy:
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  selector:
    matchLabels: { app.kubernetes.io/name: hookgate }
  template:
    metadata:
      labels: { app.kubernetes.io/name: hookgate }
    spec:
      automountServiceAccountToken: false
      # Or the Service named hookgate would add variables that start with HOOKGATE_.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: hookgate }
      containers:
        - name: broker
          image: hookgate:0.1.0
          ports:
            - { name: grpc, containerPort: 7443 }
            - { name: http, containerPort: 9090 }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 1
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 2
          lifecycle:
            preStop: # Time for the Service to stop sending new connections here.
              exec: { command: [sleep, "5"] }
          resources:
            requests: { cpu: 250m, memory: 256Mi }
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/hookgate/hookgate.toml, subPath: hookgate.toml }
            - { name: secrets, mountPath: /etc/hookgate/secrets, readOnly: true }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: config, configMap: { name: hookgate } }
        - { name: secrets, secret: { secretName: hookgate-broker } }
        - { name: tmp, emptyDir: {} }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: hookgate
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: hookgate }
