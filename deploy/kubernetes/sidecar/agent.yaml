# A broker and its supervised plugins in each agent's pod. Needs Kubernetes 1.29 or later.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: agent
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: agent }
  template:
    metadata:
      labels: { app.kubernetes.io/name: agent }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      initContainers:
        - name: hookgate
          image: hookgate:0.1.0
          # A sidecar: the agent starts once this is ready, and has stopped before this does.
          restartPolicy: Always
          ports:
            - { name: hookgate-http, containerPort: 9090 }
          startupProbe:
            httpGet: { path: /readyz, port: 9090 }
            periodSeconds: 1
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /healthz, port: 9090 }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: 9090 }
          resources:
            requests: { cpu: 100m, memory: 256Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/hookgate/hookgate.toml, subPath: hookgate.toml }
            - { name: secrets, mountPath: /etc/hookgate/secrets, readOnly: true }
            - { name: tmp, mountPath: /tmp }
      containers:
        # Put your agent's image and command here. This one emits a few events every minute.
        - name: agent
          image: hookgate:0.1.0
          args: [sh, -c, "while python /opt/plugins/host.py; do sleep 60; done"]
          env:
            - { name: HOOKGATE_ADDRESS, value: "127.0.0.1:7443" }
            - { name: HOOKGATE_TOKEN_FILE, value: /etc/hookgate/secrets/agent.token }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: agent-token, mountPath: /etc/hookgate/secrets, readOnly: true }
      volumes:
        - { name: config, configMap: { name: hookgate-sidecar } }
        - { name: secrets, secret: { secretName: hookgate-sidecar } }
        - { name: tmp, emptyDir: {} }
        - name: agent-token
          secret:
            secretName: hookgate-sidecar
            items: [{ key: agent.token, path: agent.token }]
