"""The commands that a command starts: through wrappers, shells, containers and other machines."""

import re
import shlex
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hookgate_guards.commands import embedded, find, interpreters, windows
from hookgate_guards.commands.model import (
    FETCHED,
    STDIN,
    UNKNOWN,
    Call,
    Concern,
    Launch,
    Script,
    ScriptFile,
    Unreadable,
    resolve,
)
from hookgate_guards.commands.options import Options, git_options


class Wrapper(NamedTuple):
    valued: str = ""  # Its options that take a value.
    skip: int = 0  # Its own operands, before the command.
    script: str = ""  # Its options whose value is a script.
    chdir: str = ""
    joins: bool = False  # Whether it joins its operands and gives them to a shell.


_PLAIN = (
    "builtin busybox catchsegv chronic command daemonize eatmydata fakeroot firejail gdb ltrace "
    "dotenv proot noglob nocorrect nohup proxychains proxychains4 setsid torsocks toybox unbuffer "
    "valgrind winpty"
)
_CONTAINER = (
    "-e --env --env-file -u --user -w --workdir -v --volume --mount -p --publish --name --network "
    "--net --entrypoint --platform -m --memory --cpus -l --label -h --hostname --gpus --device "
    "--cap-add --restart --add-host --pid --index"
)
_KUBERNETES = "-n --namespace -c --container --context --kubeconfig"
_SSH = "-B -b -c -D -E -e -F -I -i -J -L -l -m -O -o -p -Q -R -S -W -w"
_RUN = Wrapper("--with --python -p --project --directory -n --name --extra --group --env-file")
_WRAPPERS = dict.fromkeys(_PLAIN.split(), Wrapper()) | {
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
    "npm exec": Wrapper("-p --package", script="-c --call"),
    "npx": Wrapper("-p --package", script="-c --call"),
    "nsenter": Wrapper("-t --target"),
    "numactl": Wrapper("-N -m -C"),
    "pipenv run": _RUN,
    "pkexec": Wrapper("--user"),
    "pnpm exec": Wrapper(),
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
    "yarn exec": Wrapper(),
}
_SAME_AS = {
    "podman": "docker", "nerdctl": "docker", "docker-compose": "docker compose", "oc": "kubectl",
    "gtimeout": "timeout", "bunx": "npx", "su-exec": "gosu", "mamba": "conda",
}  # fmt: skip
_BEFORE_SUBCOMMAND = f"{_KUBERNETES} -C -f --file -H --host -p -s"
_STEMS = {" ".join(name.split()[:n]) for name in _WRAPPERS for n in (1, 2, 3)}
_SHELL = re.compile(r"(a|ba|c|da|fi|k|mk|rba|tc|z)?sh")
_SHELL_VALUED = "-o -O --rcfile --init-file"
_XARGS_VALUED = "-a --arg-file -d --delimiter -E -I -J -L -n --max-args -P --max-procs -s -j --jobs"
_MAX_CALLS = 2000
_TAKES_TEXT = re.compile(r"echo|printf|[ef]?grep|rg|ag|man|tldr|git|logger|say|:")
_STARTS_A_COMMAND = re.compile(r"rm -(rf|fr|Rf|fR)|(ba|z)?sh -\w*c|dd [io]f=.*|mkfs\.\w+ /dev/.*")


def launches(call: Call) -> Iterator[Launch]:
    program, args = call.program, call.args
    if _SHELL.fullmatch(program):
        yield from _shell(call)
    elif program in windows.SHELLS:
        yield from windows.scripts(call)
    elif interpreters.is_interpreter(program):
        yield from interpreters.launches(call)
    elif program in find.PROGRAMS:
        for paths, command in find.selections(call):
            yield from _for_each(command, "{}", paths, call)
    elif program in embedded.PROGRAMS:
        yield from embedded.PROGRAMS[program](call)
    elif program in ("xargs", "parallel"):
        yield from _xargs(call)
    elif program == "eval":
        yield Script(" ".join(args[args[:1] == ("--",) :]), None)
    elif program in ("source", ".") and args:
        yield Script(call.stdin or "", None) if args[0] in STDIN else ScriptFile(args[0], None)
    elif program == "trap":
        yield from map(Script, Options(args, wrapper=True).operands[:-1][:1])
    elif program == "alias":
        yield from (Script(arg.partition("=")[2]) for arg in args)
    elif program in ("at", "batch"):
        yield Script(call.stdin or "")
    elif program == "crontab" and call.stdin:
        yield from map(Script, re.findall(r"(?m)^(?:@\w+|[\d*]\S*(?: +\S+){4}) +(.*)", call.stdin))
        yield Script(FETCHED if FETCHED in call.stdin else "")
    elif program in ("vi", "vim", "nvim", "ex"):
        yield from (Script(arg.partition("!")[2]) for arg in args if re.match(r"[+:]*!", arg))
    elif program == "java":
        yield from map(ScriptFile, Options(args, "-jar").values("-jar"))
    elif program == "su":
        scripts = Options(args, "-c --command -s").values("-c --command")
        yield from map(Script, scripts or [call.stdin or ""])
    elif program == "tmux" and args[:1] in (("send-keys",), ("send",)):
        keys = Options(args[1:], "-t", wrapper=True).operands
        yield Script(" ".join(key for key in keys if not re.fullmatch(r"Enter|C-\w", key)))
    else:
        if program == "git":
            yield from _git(call)
        yield from [*_unwrap(call)] or _guess(call)


def script_name(call: Call) -> str | None:
    """The `$0` in `sh -c SCRIPT NAME ARGS`."""
    options = _shell_options(call)
    is_inline = _SHELL.fullmatch(call.program) and options.has("-c")
    return options.operands[1] if is_inline and len(options.operands) > 1 else None


def _shell_options(call: Call) -> Options:
    args = ["-o" if arg in ("+o", "+O") else re.sub(r"^\+(?=\w+$)", "-", arg) for arg in call.args]
    return Options(args, _SHELL_VALUED, wrapper=True)


def _shell(call: Call) -> Iterator[Launch]:
    options = _shell_options(call)
    first, *rest = options.operands or [""]
    if options.has("-n") and not options.has("-i"):  # It only checks the syntax.
        return
    if options.has("-c"):
        yield Script(first, tuple(rest))
    elif first and first not in STDIN and not options.has("-s"):
        yield ScriptFile(first, tuple(rest))
    elif call.stdin == FETCHED and options.has("-i"):
        yield Concern("remote-shell", f"{call.program} -i")
    elif call.stdin:
        yield Script(call.stdin, tuple(arg for arg in options.operands if arg not in STDIN))


def _unwrap(call: Call) -> Iterator[Launch]:
    name, args = _SAME_AS.get(call.program, call.program), list(call.args)
    while name not in _WRAPPERS:
        if name not in _STEMS:
            return
        subcommand, *args = Options(args, _BEFORE_SUBCOMMAND, wrapper=True).operands or [""]
        name += f" {subcommand}"
    wrapper = _WRAPPERS[name]
    valued = f"{wrapper.valued} {wrapper.script} {wrapper.chdir}"
    options = Options(args, valued, wrapper=True)
    if name == "command" and options.has("-v -V"):
        return
    command = options.operands
    if wrapper.skip:  # Options may follow its own operands too.
        later = Options(command[wrapper.skip :], valued, wrapper=True)
        command, options.given = later.operands, options.given + later.given
    while command and re.match(r"\w+=|-$", command[0]) and not wrapper.joins:
        del command[0]
    if name == "env" and re.match(f"{UNKNOWN} [a-z]", " ".join(command[:2])):
        del command[0]  # As in: env $(cat .env) node app.js
    command[:0] = options.values("--entrypoint") if "--entrypoint" in dict(options.given) else []
    cwd = resolve(options.value(wrapper.chdir, "."), call.cwd)
    if scripts := options.values(wrapper.script):
        yield Script(f"{scripts[-1]} {shlex.join(command)}", cwd=cwd)
    elif wrapper.joins and command:
        yield Script(("cd; " if name == "ssh" else "") + " ".join(command))
    elif command:
        yield Call(tuple(command), cwd, call.stdin)
    elif call.stdin and name in ("ssh", "sudo", "doas", "chroot", "adb shell"):
        yield Script(call.stdin)


def _guess(call: Call) -> Iterator[Call]:
    """No table holds every wrapper, but some pairs of words can only start a command."""
    if not _TAKES_TEXT.fullmatch(call.program):
        for at in range(1, len(call.argv) - 1):
            if _STARTS_A_COMMAND.fullmatch(" ".join(call.argv[at : at + 2])):
                yield Call(call.argv[at:], call.cwd, call.stdin)
                return


def _xargs(call: Call) -> Iterator[Launch]:
    options = Options(call.args, _XARGS_VALUED, wrapper=True)
    command, text = options.operands, call.stdin
    if ":::" in command:
        at = command.index(":::")
        command, text = command[:at], "\n".join(command[at + 1 :])
    if text is None or options.has("-a --arg-file"):
        text = UNKNOWN
    for delimiter in filter(None, ["\0", *options.values("-d --delimiter")]):
        text = text.replace(delimiter, "\n")
    placeholder = options.value("-I -J --replace") or ("{}" if options.has("-i --replace") else "")
    if call.program == "parallel":
        line = " ".join(command)
        command, placeholder = ["sh", "-c", line if "{}" in line else line + " {}"], "{}"
    if placeholder:
        yield from _for_each(command, placeholder, text.splitlines(), call)
    elif command:
        whole = options.has("-0 --null -d --delimiter")
        items = text.splitlines() if whole else re.findall(r"""(?:"[^"]*"|'[^']*'|\S)+""", text)
        yield Call((*command, *(item.strip("'\"") for item in items)), call.cwd)


def _for_each(command: list[str], mark: str, items: Sequence[str], call: Call) -> Iterator[Call]:
    size = sum(word.count(mark) + 1 for word in command) * sum(len(item) + 50 for item in items)
    if len(items) > _MAX_CALLS or size > 1 << 22:
        raise Unreadable("it is too complex")
    for item in items if command else ():
        yield Call(tuple(word.replace(mark, item) for word in command), call.cwd)


def _git(call: Call) -> Iterator[Launch]:
    options = git_options(call.args)
    subcommand, *args = options.operands or [""]
    for setting in options.values("-c"):
        key, _, value = setting.partition("=")
        if key == f"alias.{subcommand}":
            start = value[1:] if value.startswith("!") else f"git {value}"
            yield Script(f"{start} {shlex.join(args)}")
        elif re.fullmatch(r"(?i)core\.(pager|editor|sshcommand|fsmonitor)", key):
            yield Script(value)
    if subcommand == "config":
        yield from (Script(arg[1:]) for arg in args if arg.startswith("!"))
    elif subcommand == "rebase":
        yield from map(Script, Options(args, "-x --exec").values("-x --exec"))
