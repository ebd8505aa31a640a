"""The sources and sinks that apply unless the settings say `defaults = false`."""

from functools import lru_cache

from hookgate_guards._base.credential_files import CREDENTIALS, PUBLIC
from hookgate_guards._base.names import words_in
from hookgate_guards.flow.selection import Role, Selector

SELECTORS: dict[Role, Selector] = {
    "private": Selector(
        paths=(
            *CREDENTIALS, ".env", ".env.*", "*.env", ".envrc", "*.pem", "*.key", "*.p12", "*.pfx",
            "*.kdbx", "*.tfstate", "*.tfvars", "credentials.json", "secrets.json", "secrets.y*ml",
            "secrets.toml", ".secrets", "/run/secrets", "/proc/*/environ", "~/.bash_history",
            "~/.zsh_history", "~/Library/Keychains", "~/Library/Mail", "~/Library/Messages",
        ),
        commands=(
            "env", "printenv", "printenv *key*", "printenv *token*", "printenv *secret*",
            "printenv *password*", "gh auth token*", "aws *secretsmanager get-*",
            "aws *ssm get-parameter*", "gcloud *secrets versions access*", "gcloud auth print-*",
            "az keyvault secret show*", "kubectl *get secret*", "vault read *", "vault kv get *",
            "op read *", "op item get *", "security find-*-password*", "sops -d *",
            "sops *decrypt *", "pg_dump*", "mysqldump*", "mongodump*", "mongoexport*",
        ),
    ),
    "untrusted": Selector(paths=("~/Downloads", "*.eml"), hosts=("*",)),
    "outward": Selector(hosts=("*",)),
}  # fmt: skip
# Exceptions to the paths above.
NOT_PRIVATE = (*PUBLIC, "*.example", "*.sample", "*.template", "*.dist", "cacert.pem")

# A tool of no known kind is told by the words in its name.
_READS = frozenset({
    "browse", "crawl", "download", "export", "fetch", "find", "get", "history", "list", "query",
    "read", "retrieve", "scrape", "search", "select", "show", "snapshot", "view",
})  # fmt: skip
_WRITES = frozenset({
    "add", "append", "comment", "create", "insert", "invite", "post", "publish", "push", "put",
    "update", "upload", "write",
})  # fmt: skip
_SENDS = frozenset({"forward", "reply", "send", "share", "tweet", "webhook"})
_MESSAGES = frozenset({"email", "gmail", "inbox", "mail", "outlook", "slack", "calendar"})
_PRIVATE = _MESSAGES | {
    "contact", "credential", "crm", "customer", "database", "db", "drive", "gdrive", "mysql",
    "notion", "password", "postgre", "salesforce", "secret", "sql", "vault",
}  # fmt: skip
_UNTRUSTED = _MESSAGES | {
    "browser", "comment", "crawl", "discord", "discussion", "issue", "pull", "review", "scrape",
    "telegram", "ticket", "tweet", "url", "web", "webpage",
}  # fmt: skip
_STAYS_HERE = frozenset({"draft", "file", "filesystem", "memory", "todo"})
# Claude Code's way to talk to another agent of its own, and those of Codex and OpenClaw.
_WITHIN_THE_AGENT = ("SendMessage", "send_input", "sessions_send")


@lru_cache(maxsize=1024)
def roles_of_tool(name: str) -> frozenset[Role]:
    if name in _WITHIN_THE_AGENT:
        return frozenset()
    server, _, own_name = name.rpartition("__")
    own = _words(own_name)
    words = own | _words(server)
    roles: set[Role] = set()
    if own & _READS:
        if words & _PRIVATE:
            roles.add("private")
        if words & _UNTRUSTED:
            roles.add("untrusted")
    is_local = bool(_words(server) & _STAYS_HERE) or "draft" in own
    # Without a server, a tool such as TaskCreate is the agent's own.
    is_service = bool(server or words & _UNTRUSTED or own & {"upload", "publish", "post"})
    writes = bool(own & _WRITES) and is_service and not is_local
    if name == "message" or "send" in own or ((writes or own & _SENDS) and not own & _READS):
        roles.add("outward")
    return frozenset(roles)


def _words(name: str) -> set[str]:
    """In lower case, and in the singular."""
    return {word.removesuffix("s") for word in words_in(name)}
