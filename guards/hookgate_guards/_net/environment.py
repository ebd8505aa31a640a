"""What sends a program elsewhere from outside its own options: variables and settings files."""

import re
from collections.abc import Iterable, Iterator

from hookgate_guards._bash.model import RESERVED, Call, Reading, Script
from hookgate_guards._net import addresses
from hookgate_guards._net.model import UNKNOWN_HOST, Destination, Finding

_HOLDS_A_HOST = re.compile(
    r"(?i)(https?|all|ftp|socks|rsync|grpc)_proxy|docker_host|pghost(addr)?|mysql_host|gh_host"
    r"|(npm_config|yarn|cargo)_(https?_)?proxy|pip_proxy"
)
_HOLDS_URLS = re.compile(
    r"(?i)(pip|uv)_(\w*index(_url)?|find_links|publish_url)|twine_repository_url|goproxy"
    r"|(npm_config|yarn|yarn_npm|bun_config|corepack_npm)_registry(_server)?"
    r"|cargo_registries_\w+_index|aws_endpoint_url\w*|conda_channels?(_alias)?|hf_endpoint"
    r"|cargo_registry_index|gosumdb|vault_addr|rustup_dist_server"
)
# Each names a file of settings, or a program that makes the connection.
_HIDES_A_HOST = re.compile(
    r"(?i)curl_home|wgetrc|pip_config_file|npm_config_userconfig|git_proxy_command|hostaliases"
    r"|git_config_parameters|rsync_connect_prog"
)
# As many programs take a proxy: Java's -Dhttps.proxyHost=, and a browser's --proxy-server=.
_PROXY_OPTION = re.compile(r"(?:^|\s)(?:-D[\w.]{0,9}[pP]roxyHost|--proxy(?:-server|-url)?)=(\S+)")
_SETTINGS_FILE = re.compile(
    r"(/\.(curlrc|wgetrc|npmrc|yarnrc(\.yml)?|condarc|gitconfig|gitmodules|ssh/config|git/config)"
    r"|/(pip\.conf|uv\.toml|\.cargo/config(\.toml)?)|^/etc/(hosts|resolv\.conf|wgetrc))$"
)

# In such a file, a URL or the value of a key that names a host.
_WRITTEN_ADDRESS = re.compile(
    r"(?im)\b([a-z][a-z0-9+]{0,20}://[^\s,'\"]+)"
    r"|^[ \t]*(?:--)?(?:hostname|proxyjump|(?:https?[_-])?proxy)[ \t=:]+['\"]?([^\s'\"]+)"
)


def of_variables(variables: Iterable[tuple[str, str]]) -> Iterator[Finding]:
    for name, value in variables:
        if _HOLDS_A_HOST.fullmatch(name):
            yield from addresses.url(value, "proxy")
        elif _HOLDS_URLS.fullmatch(name):
            for text in re.split(r"[\s,|]+", value):
                text = re.sub(r"^[\w-]+=", "", text)  # An index may be given a name.
                if addresses.is_url(text) or RESERVED.search(text) or re.match(r"[\w-]+\.", text):
                    yield from addresses.any_url(text)
        elif _HIDES_A_HOST.fullmatch(name) and value not in ("", "/dev/null"):
            yield UNKNOWN_HOST
        elif name in ("RSYNC_RSH", "CVS_RSH", "SVN_SSH"):
            yield Script(value)
        elif name.endswith(("_OPTS", "_OPTIONS")):
            yield from _proxies([value])


def of_call(call: Call) -> Iterator[Finding]:
    yield from of_variables(call.environment)
    yield from _proxies(arg for arg in call.args if arg.startswith("-"))


def _proxies(texts: Iterable[str]) -> Iterator[Destination]:
    for text in texts:
        for proxy in _PROXY_OPTION.findall(text):
            yield from addresses.url(proxy, "proxy")


def of_written_settings(reading: Reading) -> Iterator[Destination]:
    """The hosts that a command writes into a file of settings, for later commands to use."""
    for path, text in reading.written.items():
        if _SETTINGS_FILE.search(path):
            for url, host in _WRITTEN_ADDRESS.findall(re.sub(r"(?m)(^|\s)[#;].*", "", text)):
                yield from addresses.url(url or host, "proxy")


def changes_settings(reading: Reading) -> bool:
    """Whether a command writes a file that tells programs where to connect."""
    return any(
        access.kind in ("write", "append") and _SETTINGS_FILE.search(access.path)
        for access in reading.accesses
    )
