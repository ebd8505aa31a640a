"""What well-known programs do to the paths that they are given."""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator

from hookgate_guards._bash import predicted_output
from hookgate_guards._bash.model import SOME, UNKNOWN, Access, Call, Kind
from hookgate_guards._bash.options import (
    Options,
    git_keeps_files,
    git_options,
    git_subcommand_options,
    tar_options,
)

Effect = tuple[Kind, Iterable[str], bool]  # The kind of access, the paths, and `tree`.
Changes = Callable[[Call], Iterable[Effect]]

_RECURSIVE = "-r -R --recursive"
# These show no file's contents, or use a key without showing it.
_READS_NOTHING = re.compile(
    r"[:[]|basename|cd|chgrp|chmod|chown|dirname|du|echo|file|find|ls|mkdir|printf|pushd|readlink"
    r"|realpath|rm|rmdir|ssh|ssh-add|ssh-copy-id|ssh-keygen|stat|test|touch|tree|wc|which"
    r"|tee"
)
_TAKES_A_PATTERN = re.compile(r"[ef]?grep|rg|ag|ack|sed|[gm]?awk|jq")
_READS_TREES = re.compile(r"tar|zip|7z|rsync|rg|ag|ack|mv|ln|docker|rclone")
_SEARCH_OPTIONS = "-e --regexp -f --file -A -B -C -m -g --glob --include --exclude --exclude-dir"
_REMOTE_HOME = "/home/remote"
# To mirror a build into a folder of its own on a server is how sites are deployed.
_DEPLOYED = re.compile(
    rf"({_REMOTE_HOME}|/var/www|/srv|/opt)/(?![.*]|Desktop|Documents|Downloads|Library|Pictures)"
)
# As in if=FILE, -d @FILE, -F name=@FILE, file://FILE and -v FILE:/inside. C:/ is a drive.
_BEFORE_A_FILE = re.compile(r"^(\w+=[@<]?|@|file://)")
_AFTER_A_FILE = re.compile(r":/(?<!^[A-Za-z]:/).*")
_NAMES_NO_FILE = re.compile("exclude|^-m|^--message")
_KEY_OPTIONS = "-i --identity-file --private-key --key-file --kubeconfig"
_SOCAT_MAKES = re.compile(r"(?i)(?:^|!!)(?:unix-(?:l|listen|recv|recvfrom)|create?):([^,!]+)")


def accesses(call: Call, inner: tuple[str, ...]) -> Iterator[Access]:
    """`inner` is the command that a wrapper starts. The wrapper reads none of its arguments."""
    is_wrapper = inner and call.args[-len(inner) :] == inner
    own = Call(call.argv[: -len(inner)], call.cwd) if is_wrapper else call
    changes = _CHANGES[call.program](call) if call.program in _CHANGES else ()
    for kind, paths, tree in (*changes, *_reads(own)):
        for path in paths:
            if path:
                yield Access.to(path, call.cwd, kind, call.program, tree, call)


def _operands(kind: Kind, valued: str = "", *, tree: bool = False) -> Changes:
    """For a program that does the same to each operand. `valued` is as for `Options`."""
    return lambda call: [(kind, Options(call.args, valued).operands, tree)]


def _download(call: Call) -> Iterator[Effect]:
    yield "write", predicted_output.downloads(call), False


def _rm(call: Call) -> Iterator[Effect]:
    options = Options(call.args)
    operands = options.operands
    # An argument that cannot be known may be the option.
    hidden = len(operands) > 1 and operands[0] == UNKNOWN
    if hidden and not options.has(_RECURSIVE):
        yield "delete", (path for path in operands[1:] if UNKNOWN not in path), True
    yield "delete", operands, options.has(_RECURSIVE)


def _gio(call: Call) -> Iterator[Effect]:
    operands = Options(call.args).operands
    if operands[:1] in (["trash"], ["remove"]):
        yield "delete", operands[1:], True


def _tee(call: Call) -> Iterator[Effect]:
    options = Options(call.args)
    yield "append" if options.has("-a --append") else "write", options.operands, False


def _dd(call: Call) -> Iterator[Effect]:
    yield "write", (arg[3:] for arg in call.args if arg.startswith("of=")), False


def _ddrescue(call: Call) -> Iterator[Effect]:
    yield "write", Options(call.args).operands[1:2], False


def _chmod(call: Call) -> Iterator[Effect]:
    options = Options(call.args)
    # A mode such as -x looks like an option, and then every operand is a path.
    has_mode = any(re.fullmatch(r"-[rwxXstia]+|--reference.*", arg) for arg in call.args)
    paths = options.operands if has_mode else options.operands[1:]
    yield "permissions", paths, options.has("-R --recursive")


def _sed(call: Call) -> Iterator[Effect]:
    scripts = "-e --expression -f --file" if "sed" in call.program else "-e -E"
    options = Options(call.args, scripts)
    if options.has("-i --in-place"):
        words = [word for word in options.operands if word]
        yield "write", words if options.has(scripts) else words[1:], False


def _yq(call: Call) -> Iterator[Effect]:
    if Options(call.args).has("-i --in-place --inplace"):
        # The expression may be left out, so the first operand may be a file too.
        yield "write", Options(call.args, "--expression --from-file").operands, False


def _awk(call: Call) -> Iterator[Effect]:
    if "inplace" in call.args:
        yield "write", Options(call.args, "-i -v -F").operands[1:], False


def _tar(call: Call) -> Iterator[Effect]:
    options = tar_options(call.args)
    if options.has("--remove-files"):
        yield "delete", options.operands, True
    if options.has("-x --extract"):
        yield "write", [f"{path}/{SOME}" for path in options.values("-C --directory")], False
    elif options.has("-c --create"):
        yield "write", options.values("-f --file"), False


def _unzip(call: Call) -> Iterator[Effect]:
    yield "write", [f"{path}/{SOME}" for path in Options(call.args, "-d").values("-d")], False


def _gzip(call: Call) -> Iterator[Effect]:
    options = Options(call.args)
    if not options.has("-c --stdout -k --keep -l -t"):
        yield "move", options.operands, False


def _sort(call: Call) -> Iterator[Effect]:
    outputs = "-o -out --output"
    yield "write", Options(call.args, outputs).values(outputs), False


def _netcat(call: Call) -> Iterator[Effect]:
    """To listen on a Unix socket is to make its file."""
    options = Options(call.args)
    if options.has("-l --listen") and options.has("-U --unixsock"):
        yield "create", options.operands, False


def _socat(call: Call) -> Iterator[Effect]:
    yield "create", [path for arg in call.args for path in _SOCAT_MAKES.findall(arg)], False


def _git(call: Call) -> Iterator[Effect]:
    own = git_options(call.args)
    subcommand, *args = own.operands or [""]
    options = git_subcommand_options(args)
    if subcommand in ("rm", "mv", "checkout", "restore") and not git_keeps_files(
        subcommand, options
    ):
        start = posixpath.join("", *own.values("-C"))
        # Names count from where git starts, or from the work tree if it starts outside that.
        for tree in ("", *own.values("--work-tree")):
            yield "write", [posixpath.join(start, tree, name) for name in options.operands], False


def _copy(call: Call) -> Iterator[Effect]:
    valued = {
        "install": "-t -m -o -g",
        "rsync": "-e --rsh --exclude --include --filter --exclude-from",
        "scp": "-i -P -o -F",
    }.get(call.program, "-t --target-directory")
    options = Options(call.args, valued)
    directories = options.values("-t --target-directory") if "-t" in valued else []
    *sources, target = [*options.operands, *directories] or [""]
    if not sources or (call.program == "rsync" and options.is_on("-n --dry-run")):
        return
    is_remote = call.program in ("rsync", "scp") and ":" in target.partition("/")[0]
    if is_remote:
        target = _remote_path(target)
    if call.program == "mv":
        yield "delete" if target == "/dev/null" else "move", sources, True
    if options.has("--remove-source-files"):
        yield "move", sources, True
    names = [posixpath.basename(source) for source in sources]
    if call.program == "rsync" and any(name.startswith("--del") for name, _ in options.given):
        mirrors = [posixpath.normpath(f"{target}/{name or '*'}") for name in names]
        if is_remote:
            mirrors = [path for path in mirrors if not _DEPLOYED.match(path)]
        yield "delete", mirrors, True
    # Whether the target is a directory is not known, so both readings count.
    yield "delete" if sources[0] in ("/dev/null", "/dev/zero") else "write", [target], False
    inside = (f"{target}/{name}" for name in names if name.strip(".") and target != "/dev/null")
    yield "write", inside, call.program == "mv" or options.has(f"{_RECURSIVE} -a")


def _remote_path(target: str) -> str:
    """The path in `host:path`. Unless it is absolute, it starts at the remote home."""
    path = target.partition(":")[2]
    return posixpath.join(_REMOTE_HOME, re.sub(r"^(~[\w-]*|\$HOME|\$\{HOME\})(/+|$)", "", path))


_CHANGES: dict[str, Changes] = {
    program: changes
    for programs, changes in {
        "awk gawk": _awk,
        "chmod chown chgrp chattr setfacl": _chmod,
        "cp mv ln install rsync scp": _copy,
        "curl wget aria2c": _download,
        "dd dcfldd dc3dd": _dd,
        "ddrescue": _ddrescue,
        "gio": _gio,
        "git": _git,
        "gzip bzip2 xz": _gzip,
        "nc ncat netcat": _netcat,
        "rimraf trash trash-put": _operands("delete", tree=True),
        "rm grm unlink srm wipe": _rm,
        "sed gsed perl ruby": _sed,
        "shred": _operands("delete", "-n -s --iterations --size"),
        "socat": _socat,
        "sort openssl": _sort,
        "tar": _tar,
        "tee": _tee,
        "touch mkdir mkfifo": _operands("create"),
        "truncate": _operands("write", "-s --size -r --reference"),
        "unzip": _unzip,
        "vi vim nvim nano emacs ed ex sponge sudoedit patch": _operands("write"),
        "yq": _yq,
    }.items()
    for program in programs.split()
}


def _reads(call: Call) -> Iterator[Effect]:
    program = call.program
    if _READS_NOTHING.fullmatch(program):
        return
    if program == "tar":
        options = tar_options(call.args)
        base = options.value("-C --directory", ".")
        yield "read", (posixpath.join(base, name) for name in options.operands), True
        return
    uses_keys = program in ("scp", "sftp", "kubectl", "helm") or program.startswith("ansible")
    searches = bool(_TAKES_A_PATTERN.fullmatch(program))
    valued = _KEY_OPTIONS if uses_keys else _SEARCH_OPTIONS if searches else "-m --message"
    options = Options(call.args, "-d -F -T -K" if program == "curl" else valued)
    words = options.operands
    tree = bool(_READS_TREES.fullmatch(program)) or options.has(f"{_RECURSIVE} --archive")
    if searches:
        has_pattern = options.has("-e --regexp -f --file")
        words = (words if has_pattern else words[1:]) + options.values("-f --file")
        tree &= program not in ("sed", "jq")
        if not words and tree and call.stdin is None:
            words = ["."]
    elif program in ("cp", "scp", "rsync", "mv", "ln") and not options.has("-t --target-directory"):
        words = words[:-1]
        tree = tree or options.has("-a")
    elif not uses_keys:
        words += [value for name, value in options.given if not _NAMES_NO_FILE.search(name)]
    inside = [_AFTER_A_FILE.sub("", _BEFORE_A_FILE.sub("", word)) for word in words]
    yield "read", [word for word in inside if len(word) < 4096], tree
