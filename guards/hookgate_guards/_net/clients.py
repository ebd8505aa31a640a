"""Programs that a table can describe: lookups, databases, mail, browsers and cloud tools."""

import re
import shlex
from collections.abc import Iterator
from typing import Literal, NamedTuple

from hookgate_guards._bash.model import RESERVED, Call, Script
from hookgate_guards._net import addresses, registries
from hookgate_guards._net.arguments import Arguments, sending
from hookgate_guards._net.model import CONFIGURED_HOST, UNKNOWN_HOST, Destination, Finding


class Client(NamedTuple):
    """How a program is told where to connect."""

    operands: Literal["first", "all", "urls", "none"] = "urls"  # Which of them are hosts.
    valued: str = ""  # Its options that take a value, apart from those below.
    hosts: str = ""  # Those whose value is a host or a URL, or several with commas between.
    port: str = ""
    lists: str = ""  # Those that name a file of hosts.
    sends: bool = False


_PING = Client("all", "-c -i -I -l -m -M -p -Q -s -S -t -T -w -W -F -e")
_TRACE = Client("first", "-c -f -g -i -l -m -N -p -q -s -t -w -z")
_BROWSER = Client("all", "-o -T -O -I -cols -width -useragent -cfg -header")
_DESKTOP_BROWSER = Client("all", "-P --profile --screenshot --window-size", "--proxy-server")
_POSTGRES = Client(
    valued="-c --command -f --file -U --username -v -o -t", hosts="-h --host", port="-p --port",
    sends=True,
)  # fmt: skip
_MYSQL = Client(valued="-e --execute -u -D", hosts="-h --host", port="-P --port", sends=True)
_MONGO = Client(valued="--eval -u -p", hosts="-h --host --uri", port="--port", sends=True)
_FTP = Client("first", "-u -e -c -o -s", port="-p -P", lists="-f", sends=True)
_MQTT = Client(valued="-m -t -u -P -f", hosts="-h --host -L --url", port="-p", sends=True)
_CLIENTS = {
    **dict.fromkeys(("ping", "ping6", "fping", "arping", "hping", "nping"), _PING),
    **dict.fromkeys(("traceroute", "traceroute6", "tracepath", "tracert", "mtr"), _TRACE),
    **dict.fromkeys(("lynx", "w3m", "links", "elinks"), _BROWSER),
    **dict.fromkeys(("firefox", "chromium", "chromium-browser", "google-chrome"), _DESKTOP_BROWSER),
    **dict.fromkeys(("ntpdate", "sntp", "rdate"), Client("all", "-a -k -o -p -t")),
    **dict.fromkeys(("kcat", "kafkacat"), Client("none", hosts="-b", sends=True)),
    **dict.fromkeys(("psql", "pg_dump", "pg_dumpall", "pg_restore", "pg_isready"), _POSTGRES),
    **dict.fromkeys(("pgcli", "createdb", "dropdb", "pg_basebackup"), _POSTGRES),
    **dict.fromkeys(("mysql", "mariadb", "mysqldump", "mysqladmin", "mycli"), _MYSQL),
    **dict.fromkeys(("mongo", "mongosh", "mongodump", "mongorestore", "mongoexport"), _MONGO),
    **dict.fromkeys(("mosquitto_pub", "mosquitto_sub"), _MQTT),
    **dict.fromkeys(("lftp", "ncftp"), _FTP),
    "ftp": Client("first", "-o -r -s -T", hosts="-u", port="-P", sends=True),
    "tftp": Client("first", "-m -c -l -r -b", sends=True),
    "telnet": Client("first", "-b -e -l -n -S -X", sends=True),
    "whois": Client(hosts="-h --host", port="-p"),
    "host": Client("all", "-c -N -R -t -W -m -p"),
    "nmap": Client("all", "-p -e -oA -oG -oN -oX --script --top-ports --exclude", lists="-iL"),
    "ssh-keyscan": Client("all", "-t -T", port="-p", lists="-f"),
    "redis-cli": Client("none", "-a -n --user", hosts="-h -u", port="-p", sends=True),
    "sqlcmd": Client(valued="-Q -q -U -P", hosts="-S", sends=True),
    "ldapsearch": Client(valued="-b -D -w", hosts="-h -H", port="-p"),
    "swaks": Client(valued="--body --header", hosts="-s --server", port="-p --port", sends=True),
    "smbclient": Client("first", "-U -c -W", hosts="-I", port="-p", sends=True),
    "grpcurl": Client("first", "-d -H -proto -import-path -cacert -cert -key", sends=True),
    "websocat": Client(valued="-H --header --origin", sends=True),
    "wscat": Client(valued="-H -x -o", hosts="-c --connect --proxy", sends=True),
    "fetch": Client("all", "-o -i -N -S -T -w -B"),
    "axel": Client("all", "-n -o -s -H -U -T"),
    "ab": Client("all", "-n -c -H -p -u -T -t -s -C -A -m", hosts="-X"),
    "iperf": Client(hosts="-c --client", port="-p", sends=True),
    "logger": Client("none", "-f -p -t", "-n --server", "-P --port", sends=True),
    "gnutls-cli": Client("first", "--x509cafile --priority", port="-p --port", sends=True),
    "cqlsh": Client("first", "-u -p -e -f -k", sends=True),
    "curlftpfs": Client("first", "-o", sends=True),
    "lwp-request": Client("all", "-m -b -t -i -c -C -H -o", "-p"),
    "httpx": Client("first", "-m --method -c -d -f -j --json --timeout --download", "--proxy"),
    "svn": Client(valued="-m --message"),
    "hg": Client(valued="-m --message"),
    "openssl": Client(valued="-subj -addext", hosts="-connect -host -proxy -url", sends=True),
}
_MAILERS = ("mail", "mailx", "sendmail", "mutt", "msmtp")
_KUBERNETES = ("kubectl", "oc")
# Their settings say where they connect, unless one of these options does.
_SERVICES = {
    **dict.fromkeys(_KUBERNETES, "-s --server"),
    **dict.fromkeys(("aws", "gcloud", "gsutil", "az", "s3cmd"), "--endpoint-url --host"),
    **dict.fromkeys(_MAILERS, "--host"),
    "rclone": "--sftp-host --ftp-host --http-url --webdav-url --s3-endpoint",
    "glab": "--hostname",
}
_STORAGE = re.compile(r"(s3|gs|az)://|[\w-]+:(?!//)")
_INLINE_REMOTE = re.compile(r"""[,:](?:host|url|endpoint)=['"]?([^\s,'"]+)""")
_RECORD_TYPES = re.compile(r"(?i)a|aaaa|any|axfr|caa|cname|ds|dnskey|in|ch|mx|ns|ptr|soa|srv|txt")


def client(call: Call) -> Iterator[Finding]:
    table = _CLIENTS[call.program]
    valued = f"{table.valued} {table.hosts} {table.port} {table.lists}"
    # These options are words with one dash, and not clusters of letters.
    is_browser = table in (_BROWSER, _DESKTOP_BROWSER)
    has_words = is_browser or call.program in ("openssl", "grpcurl", "nmap")
    names = valued.split()
    args = list(call.args)
    if has_words:
        args = [arg for arg in args if arg[:1] != "-" or arg.partition("=")[0] in names]
        args = [part for arg in args for part in (arg.split("=", 1) if arg[:1] == "-" else [arg])]
    options = Arguments(args, valued)
    operands = options.operands
    texts = [text for value in options.values(table.hosts) for text in value.split(",")]
    if table.operands == "urls":
        texts += filter(addresses.is_url, operands)
    elif table.operands == "first":
        texts += operands[:1]
    elif table.operands == "all":
        # A small number is the value of an option that the table does not have.
        texts += (text for text in operands if addresses.port_number(text) is None)
    if table is _POSTGRES:
        databases = " ".join(operands + options.values("--dbname"))
        texts += filter(addresses.is_url, options.values("--dbname"))
        texts += re.findall(r"\bhost(?:addr)? ?= ?([^\s&]+)", databases)
    if table in (_POSTGRES, _MONGO) and any(RESERVED.match(text) for text in operands):
        yield UNKNOWN_HOST
    if is_browser:
        texts = [text for text in texts if not re.fullmatch(r"\.[^:]*|[^/]*\.html?", text)]
    if call.program == "openssl" and operands[:1] == ["s_client"] and not texts:
        texts = [text for text in operands[1:] if ":" in text]
    if call.program == "lftp":
        texts += re.findall(r"\bopen +(?:-u +\S+ +)?([^\s;]+)", " ".join(options.values("-e -c")))
    if call.program == "smbclient":
        texts = [text.replace("\\", "/").lstrip("/") for text in texts]
    port = options.value(table.port) or ("".join(operands[1:2]) if call.program == "telnet" else "")
    found = [one for text in texts for one in _addresses(text, addresses.port_number(port))]
    if options.has(table.lists):
        found.append(UNKNOWN_HOST)
    yield from sending(found, table.sends)


def _addresses(text: str, port: int | None) -> Iterator[Destination]:
    if re.fullmatch(r"[\d.]+/\d+", text):  # A range of addresses.
        yield UNKNOWN_HOST
    for found in addresses.url(text, "tcp"):  # A path is a local socket, and gives nothing.
        yield found._replace(port=found.port or port)


def lookup(call: Call) -> Iterator[Finding]:
    """A lookup carries the name that it asks about to the servers of that name."""
    options = Arguments(call.args, "-b -c -f -k -p -q -t -x -y" if call.program == "dig" else "")
    if options.has("-f") and call.program == "dig":
        yield UNKNOWN_HOST
    for text in options.operands + options.values("-q -x"):
        if not text.startswith(("+", "-")) and not _RECORD_TYPES.fullmatch(text):
            yield from addresses.endpoint(text.removeprefix("@"))


def getent(call: Call) -> Iterator[Finding]:
    database, *names = Arguments(call.args, "-s --service").operands or [""]
    for name in names if "hosts" in database else ():
        yield from addresses.endpoint(name)


def finger(call: Call) -> Iterator[Finding]:
    for name in Arguments(call.args).operands:
        if "@" in name:
            yield from sending(addresses.endpoint(name, 79))


def service(call: Call) -> Iterator[Finding]:
    own = _SERVICES[call.program]
    options = Arguments(call.args, f"{own} -f --filename -k --image")
    operands = options.operands
    found = [one for text in options.values(own) for one in addresses.url(text, "https")]
    urls = options.values("-f --filename -k") + (operands if call.program == "rclone" else [])
    for text in urls:
        found += addresses.url(text) if re.match("https?://", text) else []
    if call.program in _MAILERS:
        for server in re.findall(r"\b(?:smtp|mta|smtp_url)=['\"]?([^\s'\"]+)", " ".join(call.args)):
            found += addresses.url(server, "smtp")
    if call.program in _KUBERNETES:
        for name in options.values("--image"):
            found += registries.named_registry(name)
    if operands[:1] in (["run"], ["debug"]) and "--" in call.args:  # A command for a new pod.
        yield Script(shlex.join(call.args[call.args.index("--") + 1 :]))
    if call.program == "rclone":  # A remote can be described in place, as in :sftp,host=HOST:PATH
        for host in _INLINE_REMOTE.findall(" ".join(operands)):
            found += addresses.url(host, "tcp")
    if not operands and call.program not in _MAILERS:
        return
    uploads = bool(_STORAGE.match(operands[-1] if operands else "")) and "ls" not in operands
    uploads |= any(re.fullmatch("upload.*|put-object|publish|send-.*", word) for word in operands)
    yield from sending(found or [CONFIGURED_HOST], uploads or call.program in _MAILERS)


def mount(call: Call) -> Iterator[Finding]:
    for source in Arguments(call.args, "-t --types -o --options -L -U").operands[:1]:
        if source.startswith("//"):
            yield from sending(addresses.url(f"smb:{source}"))
        elif ":" in source:
            yield from sending(addresses.remote_path(source, None))


def ansible(call: Call) -> Iterator[Finding]:
    """An inventory with a comma is a list of hosts. Any other is a file."""
    inventories = Arguments(call.args, "-i --inventory").values("-i --inventory")
    names = [name for text in inventories if "," in text for name in text.split(",")]
    found = [one for name in names for one in addresses.endpoint(name, 22)]
    yield from sending(found or [CONFIGURED_HOST])


PROGRAMS = {
    "finger": finger,
    "getent": getent,
    **dict.fromkeys(("mount", "mount.nfs", "mount.cifs", "mount_nfs", "mount_smbfs"), mount),
    **dict.fromkeys(("ansible", "ansible-playbook"), ansible),
    **dict.fromkeys(_CLIENTS, client),
    **dict.fromkeys(_SERVICES, service),
    **dict.fromkeys(("dig", "nslookup", "drill", "delv", "kdig"), lookup),
}
