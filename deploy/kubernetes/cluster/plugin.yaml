apiVersion: apps/v1
kind: Deployment
metadata:
  name: block-commands
spec:
  # Its `replicas` in hookgate.toml must cover these, the surge and the pods that are stopping.
  replicas: 2
  strategy:
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  # A plugin has no port to probe. It exits if it is refused, which halts the rollout.
  minReadySeconds: 15
  selector:
    matchLabels: { app.kubernetes.io/name: block-commands }
  template:
    metadata:
      labels: { app.kubernetes.io/name: block-commands }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: block-commands }
      containers:
        - name: plugin
          image: hookgate:0.1.0
          args: [python, /opt/plugins/block_commands.py]
          env:
            - { name: HOOKGATE_ADDRESS, value: "hookgate-all:7443" }
            - { name: HOOKGATE_TOKEN_FILE, value: /etc/hookgate/secrets/block_commands.token }
            - { name: HOOKGATE_CA_FILE, value: /etc/hookgate/secrets/ca.pem }
          resources:
            requests: { cpu: 100m, memory: 128Mi }
            limits: { memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: secrets, mountPath: /etc/hookgate/secrets, readOnly: true }
      volumes:
        - { name: secrets, secret: { secretName: hookgate-block-commands } }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: block-commands
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: block-commands }
