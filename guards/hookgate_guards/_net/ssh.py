"""ssh and the programs that are built on it, and those that open a plain socket."""

import re
from collections.abc import Iterator

from hookgate_guards._bash.model import RESERVED, Call, Script
from hookgate_guards._bash.options import tar_options
from hookgate_guards._net import addresses, hosts
from hookgate_guards._net.arguments import Arguments, sending
from hookgate_guards._net.model import UNKNOWN_HOST, Destination, Finding

_SSH_VALUED = "-B -b -c -D -E -e -F -I -i -J -L -l -M -m -O -o -P -p -Q -R -S -W -w"
_SFTP_VALUED = "-B -b -c -D -F -i -J -l -o -P -R -S -s -X"
_SCP_VALUED = "-c -D -F -i -J -l -o -P -S -X"
_RSYNC_VALUED = (
    "-e --rsh -f --filter -B -M -T -@ --address --backup-dir --block-size --bwlimit --chmod "
    "--checksum-choice --chown --compare-dest --compress-choice --compress-level --contimeout "
    "--copy-as --copy-dest --debug --exclude --exclude-from --files-from --groupmap --iconv "
    "--include --include-from --info --link-dest --log-file --log-file-format --max-delete "
    "--max-size --min-size --modify-window --out-format --partial-dir --password-file --port "
    "--read-batch --remote-option --rsync-path --skip-compress --sockopts --stop-after --stop-at "
    "--suffix --temp-dir --timeout --usermap --write-batch"
)
_NETCAT_VALUED = (
    "-c -e -g -G -I -i -M -m -O -o -P -p -q -s -T -V -W -w -X -x --allow --deny --exec --sh-exec "
    "--idle-timeout --lua-exec --output --proxy --proxy-auth --proxy-dns --proxy-type --source "
    "--source-port --ssl-cert --ssl-key --ssl-servername --ssl-trustfile --wait --delay"
)
_SETTING = re.compile(r"(?s)\s*([^\s=]*)[\s=]*(.*)")
_FORWARDED = re.compile(r"[: ](\[[^\]]*\]|[^: ]+):([^:]+)$")
_SOCAT_ADDRESS = re.compile(
    r"(?i)(?:(tcp|udp|udplite|sctp|dccp|openssl|ssl|dtls|ip)[46]?"
    r"(?:-(?:connect|sendto|datagram|client|dtls-client))?|(socks\w*|proxy)(?:-connect)?):(.*)"
)


def ssh(call: Call) -> Iterator[Finding]:
    valued = _SSH_VALUED if call.program == "autossh" else _SSH_VALUED.replace("-M ", "")
    options = Arguments(call.args, valued, wrapper=True)
    if options.has("-G -Q -V"):  # These only print.
        return
    # Options may follow the destination too.
    options.given += Arguments(options.operands[1:], valued, wrapper=True).given
    if options.has("-P"):  # It takes a value in some versions only, which moves the destination.
        yield UNKNOWN_HOST
    yield from sending(_connection(options, _logins(options.operands[:1]), "-p"))


def copy_id(call: Call) -> Iterator[Finding]:
    options = Arguments(call.args, "-F -o -p -t")  # The file after -i may be left out.
    yield from sending(_connection(options, _logins(options.operands[-1:]), "-p"))


def mosh(call: Call) -> Iterator[Finding]:
    options = Arguments(call.args, "-p --port --ssh --server --client --predict", wrapper=True)
    yield from map(Script, options.values("--ssh"))
    yield from sending(_logins(options.operands[:1]))


def plink(call: Call) -> Iterator[Finding]:
    """PuTTY's options are words with one dash."""
    valued = "-l -P -pw -pwfile -i -m -L -R -D -hostkey"
    args = [arg for arg in call.args if not arg.startswith("-") or arg in valued.split()]
    options = Arguments(args, valued, wrapper=True)
    yield from sending(_connection(options, _logins(options.operands[:1]), "-P"))


def scp(call: Call) -> Iterator[Finding]:
    options = Arguments(call.args, _SCP_VALUED)
    if options.has("-S"):  # Another program makes the connection.
        yield UNKNOWN_HOST
    yield from _connection(options, _copied(options.operands), "-P")


def sftp(call: Call) -> Iterator[Finding]:
    options = Arguments(call.args, _SFTP_VALUED)
    found: list[Destination] = []
    for text in options.operands[:1]:
        found += addresses.remote_path(text if ":" in text else f"{text}:")
    yield from sending(_connection(options, found, "-P"))


def rsync(call: Call) -> Iterator[Finding]:
    options = Arguments(call.args, _RSYNC_VALUED)
    found = _copied(options.operands)
    if found:
        yield from map(Script, options.values("-e --rsh"))
    # The port may be that of the daemon, or one that the remote shell is given.
    has_other_port = options.has("-e --rsh --port") or any("::" in arg for arg in options.operands)
    yield from (one._replace(port=None) if has_other_port else one for one in found)


def tar(call: Call) -> Iterator[Finding]:
    """GNU tar reaches an archive named HOST:PATH through ssh."""
    options = tar_options(call.args)
    for archive in () if options.has("--force-local") else options.values("-f --file"):
        if ":" in archive:
            yield from sending(addresses.remote_path(archive), options.has("-c --create"))


def _logins(texts: list[str]) -> list[Destination]:
    found: list[Destination] = []
    for text in texts:
        found += addresses.ssh_url(text) if addresses.is_url(text) else addresses.endpoint(text, 22)
    return found


def _copied(paths: list[str]) -> list[Destination]:
    """The last path is the target."""
    found = [one for path in paths[:-1] for one in addresses.remote_path(path)]
    for path in paths[-1:]:
        found += (one._replace(sends=len(paths) > 1) for one in addresses.remote_path(path))
    return found


def _connection(options: Arguments, named: list[Destination], port_flag: str) -> Iterator[Finding]:
    """The machines that are named, as ssh's options change them, and those on the way there."""
    settings = [("port", port) for port in options.values(port_flag)]
    settings += [("proxyjump", jump) for jump in options.values("-J")]
    settings += [("localforward", f":{spec}") for spec in options.values("-L -R -W")]
    for setting in options.values("-o"):
        name, value = _SETTING.findall(setting)[0]
        settings.append((name.lower().strip('"'), value.strip()))
    if set(options.values("-F")) - {"/dev/null", "none"}:
        yield UNKNOWN_HOST
    real_names = [value.strip('"') for name, value in settings if name == "hostname"]
    if real_names:  # Then the name that was given is only an alias.
        sends = any(one.sends for one in named)
        named = [one._replace(sends=sends) for one in _logins(real_names)]
    for name, value in settings:
        if RESERVED.search(name):
            yield UNKNOWN_HOST
        elif name == "port":
            named = [one._replace(port=addresses.port_number(value)) for one in named]
        elif name == "proxyjump" and value != "none":
            yield from _logins(value.strip('"').split(","))
        elif name in ("proxycommand", "localcommand", "knownhostscommand") and value != "none":
            target = next((one.host for one in named if one.host), "localhost")
            yield Script(value.replace("%h", target).replace("%p", "22"))
        elif name in ("localforward", "remoteforward"):
            yield from _forwarded(value)
    yield from named


def _forwarded(spec: str) -> Iterator[Destination]:
    """The far end of a tunnel. There, `localhost` is a machine that is already counted."""
    end = _FORWARDED.search(spec[-2048:])
    if end and not end[1].isdecimal() and not end[2].startswith("/"):
        for found in addresses.endpoint(f"{end[1]}:{end[2]}"):
            if found.host is None or not hosts.is_this_machine(found.host):
                yield found


def netcat(call: Call) -> Iterator[Finding]:
    options = Arguments(call.args, _NETCAT_VALUED, shortened=_NETCAT_VALUED, flags="--ssl")
    if options.has("-l --listen -U --unixsock"):
        return
    host, port, *_ = [*options.operands, "", ""]
    found = list(addresses.endpoint(host, addresses.port_number(port)))
    for proxy in options.values("--proxy" if call.program == "ncat" else "-x --proxy"):
        found += addresses.endpoint(proxy)
    yield from map(Script, options.values("-c --sh-exec"))
    yield from sending(found, not options.has("-z"))


def socat(call: Call) -> Iterator[Finding]:
    for arg in call.args:
        for side in arg.split("!!"):
            address = _SOCAT_ADDRESS.fullmatch(side.partition(",")[0])
            kind, _, command = side.partition(":")
            if kind.lower() in ("exec", "system", "shell"):
                yield Script(command.partition(",")[0].strip("'\""))
            elif RESERVED.search(kind):
                yield UNKNOWN_HOST
            elif address and address[1]:
                yield from sending(addresses.endpoint(address[3]))
            elif address:  # PROXY:[PORT:]HOST:PORT
                proxy, _, target = address[3].partition(":")
                yield from sending(addresses.endpoint(proxy))
                yield from sending(addresses.endpoint(re.sub(r"^\d+:(?=.*:)", "", target)))


PROGRAMS = {
    **dict.fromkeys(("ssh", "autossh", "slogin", "dbclient", "rsh", "rlogin"), ssh),
    **dict.fromkeys(("nc", "ncat", "netcat", "nc.openbsd", "nc.traditional"), netcat),
    **dict.fromkeys(("scp", "pscp", "rcp", "sshfs"), scp),
    "ssh-copy-id": copy_id,
    "mosh": mosh,
    "plink": plink,
    "sftp": sftp,
    "rsync": rsync,
    "socat": socat,
    "tar": tar,
}
