"""Programs whose danger lies in an argument's form: a device, a process id, a query."""

import re
from collections.abc import Iterator

from hookgate_guards._bash.model import CRONTAB, Call, is_known, resolve
from hookgate_guards._bash.options import Options
from hookgate_guards.shell.layout import is_disk

_FORMATS = re.compile(
    r"mkfs(\..+)?|mk\w+fs|mkswap|newfs.*|blkdiscard|sg_format|sg_sanitize|nwipe|scrub|bmaptool"
)
_CHANGES_A_DISK = re.compile(
    r"qemu-img|tune2fs|resize2fs|debugfs|e2fsck|fsck.*|xfs_repair|ntfsclone|partclone.*|grub2?-install"
)
_PARTITIONS = re.compile(r"[csg]?[fg]disk|parted|wipefs|badblocks")
_LOOKS = "-l --list -p --print -d --dump -J --json --no-act"
_DATABASES = re.compile(
    r"psql|mysql|mariadb|sqlite3?|sqlcmd|mongo(sh)?|(redis|valkey)-cli|clickhouse.*|cqlsh|duckdb"
)
_DROPS = re.compile(
    r"(?i)\b(drop\s{1,9}(database|schema|table|keyspace)|truncate(?=\s+[\w\"`])|flush(all|db)"
    r"|dropDatabase|drop(?=\(\))|delete\s{1,9}from(?=\s+[\w.\"`]+\s*(;|$))|deleteMany\(\{\}\))"
)
_SQL_STRING = re.compile(r"'[^']*'")


def findings(call: Call) -> Iterator[tuple[str, str]]:
    program = call.program
    args = call.args
    if _CHANGES_A_DISK.fullmatch(program):
        if not Options(args).has("-l -n") and args and is_disk(resolve(args[-1], call.cwd)):
            yield "change-system", f"{program} {args[-1]}"
    elif _FORMATS.fullmatch(program) or (_PARTITIONS.fullmatch(program) and not _only_looks(call)):
        for operand in Options(args).operands:
            path = resolve(operand, "/dev" if re.match(r"r?disk\d\w*$", operand) else call.cwd)
            if is_disk(path) or not is_known(path):
                yield "disk" if is_disk(path) else "unresolved", f"{program} {path}"
    elif program == "kill" and (args == ("1",) or {"-1", "1"} & set(args[1:][-1:])):
        is_reload = args[-1] == "1" and re.search(r"(?i)usr[12]|hup", " ".join(args))
        if not is_reload and args[0] not in ("-0", "-l"):
            yield "change-system", f"kill {args[-1]}"
    elif program in ("pkill", "killall"):
        options = Options(args, "-u -U --user -s --signal")
        if any(re.fullmatch(r"[.*^+]*|init|systemd|launchd|sshd", o) for o in options.operands) or (
            options.has("-u -U --user") and not options.operands
        ):
            yield "change-system", program
    elif program == "crontab" and call.stdin is not None:
        # It replaces every job, unless its input was made from the present ones.
        if CRONTAB not in call.stdin and not Options(args, "-u").has("-l -e -r -T -n -V"):
            yield "change-system", " ".join([program, *args[-1:]])
    elif program == "socat" and any(re.match(r"(?i)(exec|system):.*sh\b", arg) for arg in args):
        yield "remote-shell", "socat exec:"
    elif _DATABASES.fullmatch(program):
        for text in (*args, call.stdin or ""):
            match = _DROPS.search(_SQL_STRING.sub("''", text))
            if match:
                yield "destroy-data", f"{program} {match[0]}"
    elif program in ("docker", "podman") and "run" in args:
        for mount in Options(args, "-v --volume").values("-v --volume"):
            if mount.startswith("/:") and not mount.endswith(":ro"):
                yield "change-system", f"{program} run -v {mount}"


def _only_looks(call: Call) -> bool:
    options = Options(call.args)
    match call.program:
        case "wipefs":
            return options.has("-n --no-act") or not options.has("-a --all -o --offset")
        case "badblocks":
            return not options.has("-w")
        case "parted":
            changes = any(re.match("mk|rm|resize|set", word) for word in options.operands)
            return not changes and (options.has("-l --list") or "print" in options.operands)
        case "sgdisk":
            return all(name in ("-p", "--print", "-i", "-v") for name, _ in options.given)
    return options.has(_LOOKS) and "--delete" not in call.args
