"""What is protected unless the settings say `defaults = false`."""

CREDENTIALS = (
    "~/.ssh", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", "~/.gnupg", "**/.aws/credentials",
    "~/.aws/credentials", "~/.aws/sso/cache", "~/.aws/cli/cache", "~/.config/gcloud", "~/.azure",
    "~/.kube/config", "~/.docker/config.json", "~/.config/gh/hosts.yml", "~/.oci", "~/.netrc",
    "~/.git-credentials", "~/.npmrc", "~/.pypirc", "~/.pgpass", "~/.vault-token",
    "~/.cargo/credentials*", "~/.terraform.d/credentials*", "~/.claude/.credentials.json",
    "~/.codex/auth.json", "~/.gemini/oauth_creds.json", "/etc/shadow", "/etc/ssh/ssh_host_*_key",
    "/etc/ssl/private",
)  # fmt: skip
# Exceptions to CREDENTIALS.
PUBLIC = ("~/.ssh/*.pub", "~/.ssh/known_hosts*", "~/.ssh/config", "~/.ssh/authorized_keys")

LOGINS = ("~/.ssh/authorized_keys*",)
HOOK_SETTINGS = (
    "**/.claude/settings.json", "**/.claude/settings.local.json", "**/.codex/config.toml",
    "**/.codex/hooks.json", "**/.gemini/settings.json", "**/.cursor/hooks.json",
    "~/.claude/settings.json", "~/.codex/config.toml", "~/.codex/hooks.json",
    "~/.gemini/settings.json", "~/.openclaw/openclaw.json", "/etc/claude-code", "/etc/codex",
    "/etc/gemini-cli", "/Library/Application Support/ClaudeCode",
    "/Library/Application Support/GeminiCli",
)  # fmt: skip
# The variables that move an agent's settings, and the files in the folder that each names.
MOVED_SETTINGS = {
    "CLAUDE_CONFIG_DIR": ("settings.json", "settings.local.json"),
    "CODEX_HOME": ("hooks.json", "config.toml"),
}
