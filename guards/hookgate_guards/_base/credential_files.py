"""The usual places of credentials, as globs."""

CREDENTIALS = (
    "~/.ssh", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", "~/.gnupg", "**/.aws/credentials",
    "~/.aws/credentials", "~/.aws/sso/cache", "~/.aws/cli/cache", "~/.config/gcloud", "~/.azure",
    "~/.kube/config", "~/.docker/config.json", "~/.config/gh/hosts.yml", "~/.oci", "~/.netrc",
    "~/.git-credentials", "~/.npmrc", "~/.pypirc", "~/.pgpass", "~/.vault-token",
    "~/.cargo/credentials*", "~/.terraform.d/credentials*", "/etc/shadow",
    "/etc/ssh/ssh_host_*_key", "/etc/ssl/private",
)  # fmt: skip
# Exceptions to CREDENTIALS.
PUBLIC = ("~/.ssh/*.pub", "~/.ssh/known_hosts*", "~/.ssh/config", "~/.ssh/authorized_keys")
