"""git, whose remotes are looked up in the repository's own settings, and GitHub's gh."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from hookgate_guards._base.files import read_regular
from hookgate_guards._bash.model import RESERVED, Call, Script, resolve
from hookgate_guards._bash.options import git_options
from hookgate_guards._net import addresses
from hookgate_guards._net.arguments import Arguments, sending
from hookgate_guards._net.model import CONFIGURED_HOST, UNKNOWN_HOST, Destination, Finding

_FETCH = (
    "-j --jobs -o --server-option --depth --deepen --shallow-since --shallow-exclude --filter "
    "--upload-pack --refmap --negotiation-tip"
)
# The subcommands whose first operand is a repository, each with its options that take a value.
_CONNECTS = {
    "clone": f"{_FETCH} -b --branch --origin -u -c --config --reference --reference-if-able "
    "--separate-git-dir --template --bundle-uri --revision --ref-format",
    "fetch": _FETCH,
    "pull": f"{_FETCH} -s --strategy -X --strategy-option",
    "push": "-o --push-option --repo --receive-pack --exec",
    "ls-remote": "-o --server-option --upload-pack --sort",
    "fetch-pack": "",
    "send-pack": "",
    "http-push": "",
}
# All the subcommands that can connect, or can say where later ones connect to.
SUBCOMMANDS = frozenset({
    *_CONNECTS, "remote", "submodule", "lfs", "subtree", "archive", "request-pull", "send-email",
    "svn", "p4", "config", "remote-http", "remote-https", "http-fetch",
})  # fmt: skip
_OTHER_VALUED = "-b --branch -t -m --message -P --prefix --name --reference --depth --remote"
_VALUED = _CONNECTS | {"config": "-f --file --type", "send-email": "--smtp-server"}
_ADDRESS_KEY = re.compile(r"(?i)(remote|submodule)\..*\.(push)?url|branch\..*\.(push)?remote")
_PROXY_KEY = re.compile(r"(?i)(https?|remote)\.(.*\.)?proxy|sendemail\.smtpserver|lfs\.(push)?url")
_REWRITE_KEY = re.compile(r"(?i)url\.(.*)\.(push)?insteadof")
_OPAQUE_KEY = re.compile(r"(?i)core\.gitproxy|http\.(.*\.)?curloptresolve|include(if\..*)?\.path")
_SECTION = re.compile(r'\s*\[(\w+)(?:\s+"(.*)")?\]')
_MAX_CONFIG_BYTES = 1 << 20
_GH_TEXT = (
    "-b --body -t --title -n --notes -c --comment -f --raw-field -F --field -d --desc -H "
    "--description --homepage"
)
_GH_SENDS = frozenset({
    "create", "comment", "edit", "upload", "review", "set", "add", "run", "close", "merge",
})  # fmt: skip


def git(call: Call, *, sees_disk: bool) -> Iterator[Finding]:
    own = git_options(call.args)
    subcommand, *args = own.operands or [""]
    if subcommand not in SUBCOMMANDS:
        return
    valued = _VALUED.get(subcommand, _OTHER_VALUED)
    options = Arguments(args, valued, shortened=valued)
    found = list(_subcommand(call, subcommand, options, sees_disk))
    if found:
        settings = [value for name, value in own.given if name == "-c"]
        settings += options.values("-c --config") if subcommand == "clone" else []
        for setting in settings:
            key, _, value = setting.partition("=")
            found += _setting(key, value)
        variables = dict(call.environment)
        for name, key in call.environment:
            if name.startswith("GIT_CONFIG_KEY_"):
                found += _setting(key, variables.get(name.replace("KEY", "VALUE"), ""))
        if any(name == "--config-env" for name, _ in own.given):
            found.append(UNKNOWN_HOST)
    sends = subcommand in ("push", "send-pack", "send-email") or "push" in options.operands[:1]
    yield from sending(found, sends)


def _subcommand(
    call: Call, subcommand: str, options: Arguments, sees_disk: bool
) -> Iterator[Finding]:
    operands = options.operands
    action = "".join(operands[:1])
    if options.has("-h --help"):
        return
    match subcommand:
        case "clone" if not operands:  # A program has added the address.
            yield UNKNOWN_HOST
        case "lfs" if action == "clone":
            for text in operands[1:]:
                yield from repository(text)
        case "clone":
            for text in operands[:1] + options.values("--bundle-uri"):
                yield from repository(text)
        case _ if subcommand in _CONNECTS:
            names = operands if options.has("--multiple") else operands[:1]
            yield from _remotes(call, names or options.values("--repo"), sees_disk)
        case "remote" if action in ("add", "set-url") and not options.has("--delete"):
            for text in operands[2:3]:
                yield from repository(text)
        case "remote" if action in ("update", "prune") or (action == "show" and operands[1:]):
            yield from _remotes(call, operands[1:], sees_disk)
        case "submodule" if action in ("add", "set-url"):
            for text in operands[1:2] if action == "add" else operands[2:3]:
                yield from repository(text)
        case "submodule" | "lfs" if action in ("update", "fetch", "pull", "push"):
            yield CONFIGURED_HOST
        case "subtree" if action in ("add", "pull", "push") and len(operands) > 2:
            yield from _remotes(call, operands[1:2], sees_disk)
        case "archive" if options.has("--remote"):
            yield from _remotes(call, options.values("--remote"), sees_disk)
        case "request-pull":
            yield from _remotes(call, operands[1:2], sees_disk)
        case "send-email":
            yield from addresses.url(options.value("--smtp-server"), "smtp")
            yield CONFIGURED_HOST
        case "svn" | "p4" | "remote-http" | "remote-https" | "http-fetch":
            for text in filter(addresses.is_url, operands):
                yield from addresses.url(text)
        case "config" if not any(re.match("--(unset|get)", name) for name, _ in options.given):
            words = operands[1:] if action == "set" else operands
            if len(words) > 1:
                yield from _setting(words[0], words[1])


def repository(text: str) -> Iterator[Finding]:
    """A repository's address in any of git's forms. A local path gives nothing."""
    helper = re.match(r"(?s)(\w+)::(.*)", text)
    if helper and helper[1] == "ext":
        yield Script(helper[2])
        yield UNKNOWN_HOST
    elif helper:
        yield from addresses.url(helper[2])
    elif re.match("(?i)(https?|ftps?|file)://", text):
        yield from addresses.url(text)
    else:
        yield from addresses.remote_path(text)


def _setting(key: str, value: str) -> Iterator[Finding]:
    rewrite = _REWRITE_KEY.fullmatch(key)
    if rewrite:
        yield from repository(rewrite[1])
    elif _ADDRESS_KEY.fullmatch(key):
        yield from repository(value)
    elif _PROXY_KEY.fullmatch(key):
        yield from addresses.url(value, "proxy")
    elif key.lower() == "core.sshcommand":
        yield Script(value)
    elif _OPAQUE_KEY.fullmatch(key) or RESERVED.search(key):
        yield UNKNOWN_HOST


def _remotes(call: Call, names: Sequence[str], sees_disk: bool) -> Iterator[Finding]:
    """Each name is a remote or an address. With no name, git chooses among the remotes."""
    for name in names or [""]:
        given = list(repository(name))
        if given or name.startswith((".", "/", "file:")):
            yield from given
            continue
        settings = _stored_settings(call) if sees_disk and not call.is_remote else []
        urls = _stored_urls(settings, name, call)
        if not urls:
            yield CONFIGURED_HOST
        for url in urls:
            for found in repository(url):
                if isinstance(found, Destination):
                    yield found._replace(is_configured=found.host is not None)


def _stored_urls(settings: list[tuple[str, str]], name: str, call: Call) -> list[str]:
    names = {name}
    if not name and {"--all", "update"}.isdisjoint(call.args):
        # Which branch is checked out may change before git runs, so each branch's remote counts.
        chosen = re.compile(r"branch\..*\.(push)?remote|remote\.pushdefault")
        names = {"origin", *(value for key, value in settings if chosen.fullmatch(key))}
    elif not name:
        names = {key[len("remote.") : -len(".url")] for key, _ in settings if key.endswith(".url")}
    urls = []
    for remote in sorted(names):
        pushed = [value for key, value in settings if key == f"remote.{remote}.pushurl"]
        fetched = [value for key, value in settings if key == f"remote.{remote}.url"]
        urls += pushed if pushed and "push" in call.args else fetched
    return urls


def _stored_settings(call: Call) -> list[tuple[str, str]]:
    """The keys and values in the config file of the repository that a call works in."""
    settings = []
    section = ""
    for line in _config_text(call).splitlines():
        heading = _SECTION.match(line)
        if heading:
            section = ".".join(filter(None, (heading[1].lower(), heading[2])))
        elif "=" in line:
            key, _, value = line.partition("=")
            settings.append((f"{section}.{key.strip().lower()}", value.strip().strip('"')))
    return settings


def _config_text(call: Call) -> str:
    own = git_options(call.args)
    start = resolve(os.path.join("", *own.values("-C")), call.cwd)
    if RESERVED.search(start):
        return ""
    folders = [resolve(path, start) for path in own.values("--git-dir")]
    for parent in (PurePosixPath(start), *PurePosixPath(start).parents):
        folders.append(str(parent / ".git"))
    for folder in folders:
        link = _text(folder)
        if link.startswith("gitdir:"):  # A linked work tree, or a submodule.
            folder = resolve(link.removeprefix("gitdir:").strip(), os.path.dirname(folder))
            folder = resolve(_text(f"{folder}/commondir").strip(), folder)
        text = _text(f"{folder}/config")
        if text:
            return text
    return ""


def _text(path: str) -> str:
    return (read_regular(path, _MAX_CONFIG_BYTES) or b"").decode("utf-8-sig", errors="replace")


def gh(call: Call) -> Iterator[Finding]:
    options = Arguments(call.args, f"{_GH_TEXT} -R --repo --hostname -X --method -q --jq -S -h")
    operands = options.operands
    if not operands or operands[0] in ("help", "version", "completion", "config", "alias"):
        return
    if options.has("--help") or operands[:2] == ["auth", "token"]:
        return
    names = options.values("--hostname")
    if operands[0] == "auth":
        names += filter(None, options.values("-h"))
    variables = dict(call.environment)
    repos = [*options.values("-R --repo"), variables.get("GH_REPO", "")]
    if operands[0] == "repo":
        repos += operands[2:3]
    for repo in repos:
        if re.fullmatch(r"[^/.][^/]*/[^/]+/[^/]+", repo):  # HOST/OWNER/NAME
            names.append(repo.partition("/")[0])
    found: list[Finding] = [one for name in names for one in addresses.endpoint(name, 443)]
    for text in operands[1:3] + options.values("-R --repo"):
        if operands[0] != "search" and (addresses.is_url(text) or text.startswith("git@")):
            found += repository(text)
    if not found:
        found += addresses.endpoint(variables.get("GH_HOST", "github.com"), 443)
    has_fields = operands[0] == "api" and options.has("-f --raw-field -F --field --input")
    yield from sending(found, has_fields or not _GH_SENDS.isdisjoint(operands[1:2]))
