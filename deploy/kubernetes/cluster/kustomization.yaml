apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [broker.yaml, plugin.yaml]

# Its name carries a hash, so a changed config rolls the brokers.
configMapGenerator:
  - name: hookgate
    files: [hookgate.toml]

# These keep their names, so that a rotation updates the files in running pods.
secretGenerator:
  - name: hookgate-broker
    files:
      - secrets/broker.pem
      - secrets/broker.key
      - secrets/agent.token
      - secrets/ops.token
      - secrets/store.url
      - secrets/block_commands.token
    options: { disableNameSuffixHash: true }
  - name: hookgate-block-commands
    files: [secrets/ca.pem, secrets/block_commands.token]
    options: { disableNameSuffixHash: true }
  - name: hookgate-agent
    files: [secrets/ca.pem, secrets/agent.token]
    options: { disableNameSuffixHash: true }
