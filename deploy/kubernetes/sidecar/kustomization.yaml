apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [agent.yaml]

configMapGenerator:
  - name: hookgate-sidecar
    files: [hookgate.toml]

secretGenerator:
  - name: hookgate-sidecar
    files: [secrets/agent.token, secrets/ops.token]
