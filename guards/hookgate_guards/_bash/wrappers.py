"""Programs that run another one: wrappers, package runners, containers and other machines."""

import itertools
import re
import shlex
from collections.abc import Iterator
from typing import NamedTuple

from hookgate_guards._bash.model import UNKNOWN, Call, Launch, Script, resolve
from hookgate_guards._bash.options import GIT_VARIABLES, Options


class Wrapper(NamedTuple):
    """How a program such as `sudo` or `env` takes the command that it starts."""

    valued: str = ""  # Its options that take a value.
    skip: int = 0  # Its own operands, before the command.
    script: str = ""  # Its options whose value is a script.
    chdir: str = ""
    joins: bool = False  # Whether it joins its operands and gives them to a shell.
    after_dashes: bool = False  # Whether all before a `--` is its own.


_PLAIN = (
    "builtin", "busybox", "catchsegv", "chronic", "command", "daemonize", "eatmydata", "fakeroot",
    "firejail", "gdb", "ltrace", "proot", "noglob", "nocorrect", "nohup", "proxychains",
    "proxychains4", "setsid", "torsocks", "toybox", "unbuffer", "valgrind", "winpty", "corepack",
    "cross-env", "spring", "lando", "symfony", "nix",
)  # fmt: skip
_CONTAINER = (
    "-e --env --env-file -u --user -w --workdir -v --volume --mount -p --publish --name --network "
    "--net --entrypoint --platform -m --memory --cpus -l --label -h --hostname --gpus --device "
    "--cap-add --restart --add-host --pid --index"
)
_KUBERNETES = "-n --namespace -c --container --context --kubeconfig"
_SSH = "-B -b -c -D -E -e -F -I -i -J -L -l -m -O -o -p -Q -R -S -W -w"
_RUN = Wrapper(
    "--with --python -p --project --directory -n --name --extra --group --env-file --from --spec "
    "--package -e --environment --node"
)
_RUNS_A_PACKAGE = (
    "asdf exec", "composer exec", "ddev exec", "deno run", "devbox run", "dotnet tool run",
    "go run", "hatch run", "pdm run", "pipx run", "pixi run", "pyenv exec", "rbenv exec", "rye run",
    "sail", "uv tool run", "uvx", "volta run",
)  # fmt: skip
_LOADS_SETTINGS = (
    "chamber exec", "dotenv", "dotenvx run", "env-cmd", "fnm exec", "foreman run", "honcho run",
    "infisical run", "mise exec", "mise x", "netlify dev:exec", "op run", "railway run",
    "vercel env run",
)  # fmt: skip
_SETTINGS = "-e -f -v -s --env --env-file --environment --file --service --using"
_WORKSPACE = "--filter -F -C --dir --cwd --prefix --workspace"
_WRAPPERS = dict.fromkeys(_PLAIN, Wrapper()) | {
    "adb shell": Wrapper(joins=True),
    "ansible": Wrapper("-m -i -u", skip=1, script="-a --args"),
    "bundle exec": Wrapper(),
    "caffeinate": Wrapper("-t -w"),
    "chroot": Wrapper("--userspec --groups", skip=1),
    "chrt": Wrapper(skip=1),
    "conda run": _RUN,
    "direnv exec": Wrapper(skip=1),
    "doas": Wrapper("-u -C"),
    "docker compose exec": Wrapper(_CONTAINER, skip=1),
    "docker compose run": Wrapper(_CONTAINER, skip=1),
    "docker container exec": Wrapper(_CONTAINER, skip=1),
    "docker exec": Wrapper(_CONTAINER, skip=1, chdir="-w --workdir"),
    "docker run": Wrapper(_CONTAINER, skip=1, chdir="-w --workdir"),
    "env": Wrapper("-u --unset -P -a", script="-S --split-string", chdir="-C --chdir"),
    "exec": Wrapper("-a"),
    "flock": Wrapper("-w --timeout -E", skip=1, script="-c --command"),
    "gcloud compute ssh": Wrapper("--zone --project", skip=1, script="--command"),
    "git submodule foreach": Wrapper(joins=True),
    "git bisect run": Wrapper(),
    "gosu": Wrapper(skip=1),
    "ionice": Wrapper("-c --class -n --classdata"),
    "kubectl exec": Wrapper(_KUBERNETES, skip=1),
    "lxc exec": Wrapper(skip=1),
    "nice": Wrapper("-n --adjustment"),
    "nix-shell": Wrapper("-p", script="--run --command"),
    "npm exec": Wrapper(f"-p --package -w {_WORKSPACE}", script="-c --call"),
    "npm x": Wrapper(f"-p --package -w {_WORKSPACE}", script="-c --call"),
    "npx": Wrapper(f"-p --package -w {_WORKSPACE}", script="-c --call"),
    "nsenter": Wrapper("-t --target"),
    "numactl": Wrapper("-N -m -C"),
    "pipenv run": _RUN,
    "pkexec": Wrapper("--user"),
    "poetry run": _RUN,
    "prlimit": Wrapper(),
    "repeat": Wrapper(skip=1),
    "run0": Wrapper("-u --user"),
    "runuser": Wrapper("-u --user -g", script="-c --command"),
    "screen": Wrapper("-S -X -p"),
    "script": Wrapper(skip=1, script="-c --command"),
    "sg": Wrapper(skip=1, script="-c", joins=True),
    "shx": Wrapper(),
    "ssh": Wrapper(_SSH, skip=1, joins=True),
    "sshpass": Wrapper("-p -f"),
    "stdbuf": Wrapper("-i -o -e"),
    "strace": Wrapper("-e -o -p -s -u"),
    "sudo": Wrapper("-u --user -g --group -h -p -C -R -r -t -T -U", chdir="-D --chdir"),
    "systemd-run": Wrapper("-u --unit -p --property -E"),
    "taskset": Wrapper(skip=1),
    "time": Wrapper("-f -o"),
    "timeout": Wrapper("-s --signal -k --kill-after", skip=1),
    "tmux new": Wrapper("-s -n -c -t -x -y", joins=True),
    "tmux new-session": Wrapper("-s -n -c -t -x -y", joins=True),
    "tmux new-window": Wrapper("-n -c -t", joins=True),
    "unshare": Wrapper(),
    "uv run": _RUN,
    "vagrant ssh": Wrapper(skip=1, script="-c --command"),
    "watch": Wrapper("-n --interval", joins=True),
    "wsl": Wrapper("-d --distribution -u --user"),
    "xvfb-run": Wrapper("-n -s"),
}
_WRAPPERS |= dict.fromkeys(_LOADS_SETTINGS, Wrapper(_SETTINGS, after_dashes=True))
_WRAPPERS |= dict.fromkeys(_RUNS_A_PACKAGE, _RUN)
_WRAPPERS |= {
    "aws-vault exec": Wrapper(skip=1, after_dashes=True),
    "cross-env-shell": Wrapper(joins=True),
    "doppler run": Wrapper("-c --config -p --project", script="--command"),
    "fly ssh console": Wrapper("-a --app", script="-C --command"),
    "heroku run": Wrapper("-a --app -r --remote -s --size -e --env", joins=True),
    "nvm exec": Wrapper(skip=1),
    "sops exec-env": Wrapper(skip=1, joins=True),
}
_SAME_AS = {
    "podman": "docker", "nerdctl": "docker", "docker-compose": "docker compose", "oc": "kubectl",
    "gtimeout": "timeout", "bunx": "npx", "su-exec": "gosu", "mamba": "conda",
    "micromamba": "conda", "pnpx": "npx", "dotenv-cli": "dotenv", "flyctl": "fly",
}  # fmt: skip
_BEFORE_SUBCOMMAND = f"{_KUBERNETES} -C -f --file -H --host -p -s -w {_WORKSPACE}"
_STEMS = {" ".join(name.split()[:n]) for name in _WRAPPERS for n in (1, 2, 3)}
_REMOTE = re.compile(
    r"adb|ansible|chroot|ddev|docker(-compose)?|fly(ctl)?|gcloud|heroku|kubectl|lando|lxc|nerdctl|oc"
    r"|podman|sail|ssh|vagrant"
)
# Any other word after pnpm, yarn or bun names a script or an installed program.
_MANAGES_PACKAGES = re.compile(
    r"add|create|help|i|info|init|install|link|ln|list|ls|patch|remove|rm|un(install|link)?|up|why"
)
# As in npm:prisma@5 and alembic==1.13.
_VERSIONED = re.compile(r"(?:npm:)?(@?[\w./-]+?)(?:(?:@|==)[^/]*)?")


def is_remote(call: Call) -> bool:
    """Whether what it starts sees other files than those of this machine."""
    return bool(_REMOTE.fullmatch(call.program))


def _package_command(manager: str, args: list[str]) -> list[str]:
    """The program that pnpm, Yarn or Bun runs, with its arguments."""
    words = Options(args, _WORKSPACE, wrapper=True).operands
    if manager == "yarn" and words[:1] == ["workspace"]:
        words = words[2:]
    if words[:1] in (["exec"], ["dlx"], ["x"]):
        return Options(words[1:], f"{_WORKSPACE} -p --package", wrapper=True).operands
    if words[:1] == ["run"]:
        words = Options(words[1:], _WORKSPACE, wrapper=True).operands
    # A name on its own is nearly always a script of the project, such as `yarn halt`.
    is_program = len(words) > 1 and re.fullmatch(r"[\w-]+", words[0])
    return words if is_program and not _MANAGES_PACKAGES.fullmatch(words[0]) else []


def _without_version(command: list[str]) -> tuple[str, ...]:
    package = _VERSIONED.fullmatch(command[0])
    name = package[1] if package else command[0]
    return (re.sub(r"^@([\w-]+)/cli$", r"\1", name), *command[1:])


def launches(call: Call) -> Iterator[Launch]:
    name = _SAME_AS.get(call.program, call.program)
    args = list(call.args)
    if name in ("pnpm", "yarn", "bun"):
        command = _package_command(name, args)
        if command:
            yield Call(_without_version(command), call.cwd, call.stdin)
        return
    while name not in _WRAPPERS:
        if name not in _STEMS:
            return
        subcommand, *args = Options(args, _BEFORE_SUBCOMMAND, wrapper=True).operands or [""]
        name += f" {subcommand}"
    wrapper = _WRAPPERS[name]
    if name == "nix":  # As in: nix develop .#ci -c make
        args = [*itertools.dropwhile(lambda arg: arg not in ("-c", "--command"), args)][1:]
    valued = f"{wrapper.valued} {wrapper.script} {wrapper.chdir}"
    options = Options(args, valued, wrapper=True)
    if name == "command" and options.has("-v -V"):
        return
    command = options.operands
    if wrapper.skip:  # Options may follow its own operands too.
        later = Options(command[wrapper.skip :], valued, wrapper=True)
        command = later.operands
        options.given = options.given + later.given
    git_variables = []
    environment = []
    while command and re.match(r"\w+=|-$", command[0]) and not wrapper.joins:
        variable, _, value = command.pop(0).partition("=")
        environment.append((variable, value))
        if variable in GIT_VARIABLES:
            git_variables.append(f"{GIT_VARIABLES[variable]}={value}")
    if command[:1] == ["git"]:
        command[1:1] = git_variables
    if name == "env" and re.match(f"{UNKNOWN} [a-z]", " ".join(command[:2])):
        del command[0]  # As in: env $(cat .env) node app.js
    if name == "dotenv" and command[:1] == ["run"]:  # Python's dotenv has this word, Node's not.
        command = Options(command[1:], wrapper=True).operands
    if name in ("go run", "deno run") and not _VERSIONED.fullmatch("".join(command[:1])):
        return  # Source files, as in `go run *.go`, and not a tool's name.
    if wrapper.after_dashes and "--" in args:
        command = args[args.index("--") + 1 :]
    command[:0] = options.values("--entrypoint") if "--entrypoint" in dict(options.given) else []
    cwd = resolve(options.value(wrapper.chdir, "."), call.cwd)
    scripts = options.values(wrapper.script)
    if scripts:
        yield Script(f"{scripts[-1]} {shlex.join(command)}", cwd=cwd)
    elif wrapper.joins and command:
        yield Script(("cd; " if name == "ssh" else "") + " ".join(command))
    elif command:
        yield Call(_without_version(command), cwd, call.stdin, environment=tuple(environment))
    elif call.stdin and name in ("ssh", "sudo", "doas", "chroot", "adb shell"):
        yield Script(call.stdin)
