"""Package managers and container tools, which use a configured registry unless told another."""

import re
import shlex
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from hookgate_guards._bash.model import RESERVED, Call, Script, resolve
from hookgate_guards._net import addresses, environment, git
from hookgate_guards._net.arguments import Arguments, sending
from hookgate_guards._net.model import CONFIGURED_HOST, UNKNOWN_HOST, Destination, Finding


class Manager(NamedTuple):
    """How a package manager is told where to connect. Any operand that is a URL counts too."""

    hosts: str = ""  # Its options whose value is a host or a URL.
    sources: str = ""  # Those whose value is a URL, or else a local path or a configured name.
    valued: str = ""  # Others that take a value.


_TRUSTS = "--trusted-host --allow-insecure-host"
_PYTHON = Manager(
    "--proxy",
    "-i --index-url --extra-index-url --index --default-index -f --find-links -r --requirement -c "
    "--constraint -e --editable --repository-url --publish-url --from --with --spec --source "
    "--pypi-mirror --pip-args",
    f"{_TRUSTS} -t --target --prefix --root -d --dest --cache-dir -p --python -u --username "
    "--password --log --cert",
)
_NODE = Manager(
    "--proxy --https-proxy",
    "--registry --npm-registry-server --package",
    "--prefix -C --cwd --dir -w --workspace --filter --tag -m --message --cache --userconfig",
)
_CONDA = Manager(sources="-c --channel --channel-alias", valued="-n --name -p --prefix")
_SYSTEM = Manager("--proxy", "-o --option --setopt -X --repository --repofrompath --add-repo")
_MANAGERS = {
    **dict.fromkeys(("pip", "pipx", "pipenv", "uv", "uvx", "poetry", "pdm", "twine"), _PYTHON),
    **dict.fromkeys(("hatch", "flit", "pip-compile", "pip-sync", "easy_install"), _PYTHON),
    **dict.fromkeys(("npm", "npx", "pnpm", "pnpx", "yarn", "bun", "bunx"), _NODE),
    **dict.fromkeys(("conda", "mamba", "micromamba", "pixi"), _CONDA),
    **dict.fromkeys(("apt", "apt-get", "apk", "dnf", "yum", "zypper", "pacman"), _SYSTEM),
    **dict.fromkeys(("mvn", "mvnw", "gradle", "gradlew"), Manager(sources="-D -P")),
    **dict.fromkeys(("dotnet", "nuget", "choco"), Manager(sources="-s --source -Source")),
    **dict.fromkeys(("gem", "bundle"), Manager("--http-proxy", "-s --source --host --git")),
    **dict.fromkeys(("brew", "composer", "go", "add-apt-repository"), Manager()),
    "cargo": Manager(sources="--git --index --config"),
    "helm": Manager(
        "--kube-apiserver", "--repo -f --values", "--set --set-string --set-json --description"
    ),
}
_FETCHES = frozenset({
    "add", "audit", "ci", "create", "dlx", "download", "fetch", "get", "i", "info", "install",
    "lock", "outdated", "pull", "require", "restore", "search", "sync", "tap", "update", "upgrade",
    "view", "wheel",
})  # fmt: skip
_PUBLISHES = frozenset({"publish", "upload", "push", "deploy"})
# These take only an address, so a value with no scheme is not a local path.
_REGISTRY_OPTIONS = "--index-url --extra-index-url --registry"
_RUNS = frozenset({"run", "run-script", "exec", "x", "test", "start"})
_ADDRESS_KEY = re.compile(r"(?i)registry|index|prox|url|links|channel|mirror|source|repo|server")
_URL_INSIDE = re.compile(r"(?i)\b[a-z][a-z0-9+]{0,20}://[^\s,|]*")
_SCP_LIKE = re.compile(r"(?:git\+)?([\w.-]+@[\w-]+\.[\w.-]+:.*)")
_GITHUB_SHORTHAND = re.compile(r"\w[\w-]*/[\w.-]+(?<!\.tgz)(#.*)?")  # USER/REPOSITORY
_FORGES = {
    "github": "github.com", "gist": "gist.github.com", "gitlab": "gitlab.com",
    "bitbucket": "bitbucket.org",
}  # fmt: skip

# A container tool has hundreds of long options. All but these take a value.
_CONTAINER_FLAGS = frozenset({
    "--all-tags", "--detach", "--disable-content-trust", "--force-rm", "--help", "--init",
    "--interactive", "--load", "--no-cache", "--no-healthcheck", "--oom-kill-disable",
    "--password-stdin", "--privileged", "--publish-all", "--push", "--quiet", "--read-only",
    "--replace", "--rm", "--sig-proxy", "--squash", "--tls-verify", "--tty", "--use-api-socket",
})  # fmt: skip
_CONTAINER_LETTERS = {
    "run": "-a -c -e -h -l -m -p -u -v -w",
    "create": "-a -c -e -h -l -m -p -u -v -w",
    "build": "-f -m -o -t",
    "login": "-p -u",
}


def manager(call: Call) -> Iterator[Finding]:
    table = _MANAGERS[call.program]
    valued = f"{table.hosts} {table.sources} {table.valued}"
    options = Arguments(call.args, valued, shortened=f"{table.hosts} {table.sources}")
    operands = options.operands
    verbs = set(operands[:2])
    fetches = not _FETCHES.isdisjoint(verbs)
    second = "".join(operands[1:2])
    if options.has("--help") or operands[:1] in (["pkg"], ["init"], ["version"]):
        return
    if call.program == "go" and verbs.isdisjoint(("get", "install", "download", "run", "env")):
        return  # The others take the names of modules that are already here.
    found: list[Finding] = []
    for text in options.values(table.hosts):
        found += addresses.any_url(text)
    sources = options.values(table.sources)
    sources += (value for name, value in options.given if name.endswith(":registry"))
    if verbs & {"config", "set", "env"} and operands[:1] != ["run"]:
        found += _settings(operands)
    elif call.program == "go" and operands[:1] == ["run"]:
        found += _package(second, "go") if "@" in second else []
    elif call.program == "helm" and operands[:2] == ["registry", "login"]:
        found += addresses.url("".join(operands[2:3]), "https")
    elif call.program == "bun" and operands[:1] == ["run"]:
        found += _urls(second)
    elif not _RUNS.intersection(operands[:1]):  # What it runs is a call of its own.
        # After npx's packages come the arguments of the program that it runs.
        packages = operands[: 1 + call.args.count("-p")] if call.program == "npx" else operands
        for text in packages:
            found += _package(text, call.program)
        if fetches and table is _NODE and any(map(_GITHUB_SHORTHAND.fullmatch, operands)):
            found += addresses.endpoint(_FORGES["github"], 443)
        if fetches and any(RESERVED.match(text) for text in operands):
            found.append(UNKNOWN_HOST)
    for text in options.values(_TRUSTS):
        found += addresses.endpoint(text)
    for text in options.values(_REGISTRY_OPTIONS):
        if re.match(r"(//)?[\w-]+\.[\w.-]+(:\d+)?(/|$)", text):
            found += addresses.any_url(text)
    for text in sources:
        found += _urls(text)
        if RESERVED.search(text.partition("/")[0]) and not _URL_INSIDE.search(text):
            found.append(UNKNOWN_HOST)
    publishes = not _PUBLISHES.isdisjoint(operands[:1]) or operands[:2] == ["nuget", "push"]
    if not found and (publishes or fetches):
        found.append(CONFIGURED_HOST)
    yield from sending(found, publishes)


def written_lists(call: Call, written: Mapping[str, str]) -> Iterator[Finding]:
    """The addresses in a file of requirements that the same command has written."""
    for name in Arguments(call.args, "-r --requirement").values("-r --requirement"):
        text = written.get(resolve(name, call.cwd), "")
        yield from _urls(re.sub(r"(?m)(^|\s)#.*", "", text))


def _urls(text: str) -> Iterator[Finding]:
    for url in _URL_INSIDE.findall(text):
        if re.match(r"(?i)(git\+)?ssh://[^/]*:[^\d/]", url):  # As in git+ssh://git@host:path
            yield from addresses.remote_path(url.partition("://")[2])
        else:
            yield from addresses.any_url(url.rstrip("'\""))


def _package(text: str, program: str) -> Iterator[Finding]:
    """A package may be named by a URL, as in `NAME @ URL`, or by its repository."""
    yield from _urls(text)
    scp_like = _SCP_LIKE.fullmatch(text)
    forge = re.match(r"(?:[^:]+@)?(\w+):(?!/)", text)
    if scp_like:
        yield from git.repository(scp_like[1])
    elif forge and forge[1] in _FORGES:
        yield from addresses.endpoint(_FORGES[forge[1]], 443)
    elif program == "go" and re.match(r"[\w-]+(\.[\w-]+)+/", text):
        yield from addresses.endpoint(text.partition("/")[0], 443)


def _settings(words: list[str]) -> Iterator[Finding]:
    """As in `config set KEY VALUE` and `config set KEY=VALUE`."""
    names_an_address = bool(_ADDRESS_KEY.search(" ".join(words)))
    for before, word in zip(["", *words], words, strict=False):
        key, equals, value = word.partition("=")
        if not equals or addresses.is_url(word):
            key = before
            value = word
        if re.search("(?i)[._-]proxy$|^proxy$", key):
            yield from addresses.url(value, "proxy")
        elif key == "GOPROXY":
            yield from environment.of_variables([(key, value)])
        elif RESERVED.match(value) and _is_address(key):
            yield UNKNOWN_HOST
        elif names_an_address:
            yield from _urls(value)


def _is_address(key: str) -> bool:
    return bool(_ADDRESS_KEY.search(key)) and not re.search("(?i)token|auth|password", key)


def container(call: Call) -> Iterator[Finding]:
    own = Arguments(call.args, "-H --host --url -c --context --config -l --log-level", wrapper=True)
    for daemon in own.values("-H --host --url"):
        yield from sending(addresses.url(daemon, "tcp"))
    words = own.operands
    if words[:1] in (["image"], ["container"], ["buildx"], ["manifest"]):
        words = words[1:]
    subcommand, *args = words or [""]
    starts = subcommand in ("run", "create")
    valued = {arg for arg in args if re.fullmatch(r"--[\w-]+", arg)} - _CONTAINER_FLAGS
    if not starts:
        valued.discard("--pull")
    letters = _CONTAINER_LETTERS.get(subcommand, "")
    options = Arguments(args, " ".join([letters, *sorted(valued)[:100]]), wrapper=starts)
    image = re.fullmatch(r"(?:.*/)?(curl|wget)(?::.*)?", "".join(options.operands[:1]))
    if starts and image and options.operands[1:2] != [image[1]]:  # It starts that program.
        yield Script(shlex.join([image[1], *options.operands[1:]]))
    for variable in options.values("-e --env --build-arg"):
        name, _, value = variable.partition("=")
        yield from environment.of_variables([(name, value)])
    if starts or subcommand in ("pull", "push"):
        for name in options.operands[-1:] if subcommand == "push" else options.operands[:1]:
            yield from sending(_image(name), subcommand == "push")
    elif subcommand == "login":
        for name in options.operands:
            yield from sending(addresses.url(name, "https"))
    elif subcommand == "context":
        yield from _urls(" ".join(options.values("--docker")))
    elif subcommand in ("build", "import"):
        yield from _build_registries(options, call.stdin or "")
        for text in options.operands[:1]:
            yield from [] if RESERVED.match(text) else git.repository(text)
        for name in options.values("-t --tag") if options.has("--push") else ():
            yield from sending(_image(name))


def _build_registries(options: Arguments, dockerfile: str) -> Iterator[Finding]:
    """Those of a build's caches and outputs, and of the images in a Dockerfile on its input."""
    pulled = re.findall(r"(?im)^[ \t]*FROM +(?:--\S+ +)?(\S+)", dockerfile)
    pulled += (value.rpartition("ref=")[2] for value in options.values("--cache-from"))
    for name in pulled:
        if "=" not in name.partition("/")[0]:
            yield from named_registry(name)
    for output in options.values("-o --output --cache-to"):
        if re.search("type=registry|push=true", output):
            for name in re.findall(r"\b(?:name|ref)=([^,]+)", output):
                yield from sending(named_registry(name))


def named_registry(image: str) -> Iterator[Destination]:
    """The registry of an image, if its name spells one out."""
    return (found for found in _image(image) if found.host)


def _image(name: str) -> Iterator[Destination]:
    """An image's name starts with a registry only if that part could not be a user's name."""
    first, slash, _ = name.removeprefix("docker://").partition("/")
    if RESERVED.match(first) or (slash and RESERVED.search(first)):
        yield UNKNOWN_HOST
    elif slash and (first == "localhost" or re.search("[.:]", first)):
        yield from addresses.endpoint(first, 443)
    else:
        yield CONFIGURED_HOST


def image_copier(call: Call) -> Iterator[Finding]:
    operands = Arguments(call.args).operands
    names = [name for name in operands[1:] if re.match(r"docker://|[\w-]+\.[\w.:-]+/", name)]
    for name in names:
        yield from sending(_image(name), operands[0] in ("copy", "cp", "push", "sync"))


PROGRAMS = {
    **dict.fromkeys(_MANAGERS, manager),
    **dict.fromkeys(("docker", "podman", "nerdctl", "buildah"), container),
    **dict.fromkeys(("skopeo", "crane", "oras", "ollama"), image_copier),
}
