"""curl, wget, HTTPie and aria2."""

import re
from collections.abc import Iterator

from hookgate_guards._bash.model import RESERVED, UNKNOWN, Call
from hookgate_guards._net import addresses
from hookgate_guards._net.arguments import Arguments, sending
from hookgate_guards._net.model import UNKNOWN_HOST, Destination, Finding

_CURL_PROXIES = (
    "-x --proxy --preproxy --proxy1.0 --socks4 --socks4a --socks5 --socks5-hostname --doh-url "
    "--ipfs-gateway"
)
_CURL_SENDS = (
    "-d --data --data-ascii --data-binary --data-raw --data-urlencode --json -F --form "
    "--form-string -T --upload-file --url-query"
)
_CURL_VALUED = (
    f"{_CURL_PROXIES} {_CURL_SENDS} -A -b -c -C -D -e -E -H -K -m -o -P -Q -r -t -u -U -w -X -y -Y "
    "-z --abstract-unix-socket --alt-svc --aws-sigv4 --cacert --capath --cert --cert-type "
    "--ciphers --config --connect-timeout --connect-to --continue-at --cookie --cookie-jar "
    "--create-file-mode --crlfile --curves --delegation --dns-interface --dns-ipv4-addr "
    "--dns-ipv6-addr --dns-servers --dump-header --ech --egd-file --engine --etag-compare "
    "--etag-save --expect100-timeout --ftp-account --ftp-alternative-to-user --ftp-method "
    "--ftp-port --ftp-ssl-ccc-mode --happy-eyeballs-timeout-ms --haproxy-clientip --header "
    "--hostpubmd5 --hostpubsha256 --hsts --interface --ip-tos --keepalive-cnt --keepalive-time "
    "--key --key-type --knownhosts --krb --libcurl --limit-rate --local-port --login-options "
    "--mail-auth --mail-from --mail-rcpt --max-filesize --max-redirs --max-time --netrc-file "
    "--noproxy --oauth2-bearer --output --output-dir --parallel-max --parallel-max-host --pass "
    "--pinnedpubkey --proto --proto-default --proto-redir --proxy-cacert --proxy-capath "
    "--proxy-cert --proxy-cert-type --proxy-ciphers --proxy-crlfile --proxy-header --proxy-key "
    "--proxy-key-type --proxy-pass --proxy-pinnedpubkey --proxy-service-name --proxy-tls13-ciphers "
    "--proxy-tlsauthtype --proxy-tlspassword --proxy-tlsuser --proxy-user --pubkey --quote "
    "--random-file --range --rate --referer --request --request-target --resolve --retry "
    "--retry-delay --retry-max-time --sasl-authzid --service-name --sigalgs "
    "--socks5-gssapi-service --speed-limit --speed-time --ssl-sessions --stderr --telnet-option "
    "--tftp-blksize --time-cond --tls-max --tls13-ciphers --tlsauthtype --tlspassword --tlsuser "
    "--trace --trace-ascii --trace-config --unix-socket --upload-flags --url --user --user-agent "
    "--variable --vlan-priority --write-out"
)
_CURL_FLAGS = "--crlf --ftp-ssl --ftp-ssl-ccc --head --netrc --parallel --socks5-gssapi --ssl"
_CURL_GLOB = re.compile(r"\{([^{}]*)\}|\[(\d{1,9}|[a-zA-Z])-(\d{1,9}|[a-zA-Z])(?::\d+)?\]")
_MAX_URLS = 256
# The value of --resolve or --connect-to: HOST:PORT, and where that is to lead.
_ROUTE = re.compile(r"(?P<host>\[[^\]]*\]|[^:]*):(?P<port>[^:]*):(?P<target>.+)")

_WGET_SENDS = "--post-data --post-file --body-data --body-file"
_WGET_VALUED = (
    f"{_WGET_SENDS} -a -A -B -D -e -i -I -l -n -o -O -P -Q -R -t -T -U -w -X --accept "
    "--accept-regex --append-output --base --bind-address --ca-certificate --ca-directory "
    "--certificate --certificate-type --ciphers --compression --config --connect-timeout "
    "--crl-file --cut-dirs --default-page --directory-prefix --dns-servers --dns-timeout --domains "
    "--exclude-directories --exclude-domains --execute --follow-tags --ftp-password --ftp-user "
    "--header --hsts-file --http-password --http-proxy --http-user --https-proxy --ignore-tags "
    "--include-directories --input-file --input-metalink --level --limit-rate --load-cookies "
    "--local-encoding --max-redirect --method --output-document --output-file --password "
    "--pinnedpubkey --prefer-family --private-key --private-key-type --progress --proxy-password "
    "--proxy-user --quota --read-timeout --referer --regex-type --reject --reject-regex "
    "--rejected-log --remote-encoding --report-speed --restrict-file-names --retry-on-http-error "
    "--save-cookies --secure-protocol --start-pos --timeout --tries --use-askpass --user "
    "--user-agent --wait --waitretry --warc-dedup --warc-file --warc-header --warc-max-size "
    "--warc-tempdir"
)
_HTTPIE_VALUED = (
    "-a --auth -A --auth-type -o --output -p --print -P -s --style --pretty --session --raw "
    "--session-read-only --proxy --verify --cert --cert-key --ssl --ciphers --timeout --boundary "
    "--max-redirects --max-headers --default-scheme --format-options --response-charset "
    "--response-mime --resolve --bearer"
)
_ARIA_PROXIES = "--all-proxy --http-proxy --https-proxy --ftp-proxy"
_ARIA_LISTS = "-i --input-file -T --torrent-file -M --metalink-file --conf-path"
_ARIA_VALUED = (
    f"{_ARIA_PROXIES} {_ARIA_LISTS} -d --dir -o --out -l --log -j -s --split -x -k -m -t -U "
    "--max-connection-per-server --min-split-size --header --referer --user-agent --checksum"
)
_ONLY_PRINTS = "-h --help -V --version --manual"


def curl(call: Call) -> Iterator[Finding]:
    # Any option has a form --expand-NAME, which fills in curl's own {{variables}}.
    args = [re.sub("^--expand-", "--", arg) for arg in call.args]
    options = Arguments(args, _CURL_VALUED, shortened=_CURL_VALUED, flags=_CURL_FLAGS)
    urls = options.operands + options.values("--url")
    if call.args[:1] in (("-h",), ("--help",)) or (not urls and options.has(_ONLY_PRINTS)):
        return
    has_variables = options.has("--variable")
    if options.has("-K --config") or not urls:
        yield UNKNOWN_HOST
    found: list[Destination] = []
    takes_globs = not options.has("-g --globoff") or options.has("--no-globoff -: --next")
    scheme = options.value("--proto-default", "http")
    for text in urls:
        if text.startswith("@") or (has_variables and "{{" in text):
            found.append(UNKNOWN_HOST)
        elif takes_globs:
            found += _curl_urls(text, scheme)
        else:
            found += addresses.url(text, scheme)
    if options.has("--unix-socket --abstract-unix-socket") and not options.has("-: --next"):
        # The URL only fills in a header. What serves the socket may act on it, though.
        found = [Destination("localhost"), *(one for one in found if "." in (one.host or "."))]
    found += _rerouted(options)
    yield from sending(found, options.has(_CURL_SENDS))


def _rerouted(options: Arguments) -> Iterator[Destination]:
    for proxy in options.values(_CURL_PROXIES):
        yield from addresses.url(proxy, "proxy")
    for servers in options.values("--dns-servers"):
        for server in servers.split(","):
            yield from addresses.endpoint(server, 53)
    for route in filter(None, map(_ROUTE.fullmatch, options.values("--resolve"))):
        for address in route["target"].split(","):
            yield from addresses.endpoint(address, addresses.port_number(route["port"]))
    for route in filter(None, map(_ROUTE.fullmatch, options.values("--connect-to"))):
        target = route["target"]
        if not target.startswith(":"):
            yield from addresses.endpoint(target)
        elif target != ":":  # Only the port changes.
            yield from addresses.endpoint((route["host"] or UNKNOWN) + target)
    if RESERVED.search("".join(options.values("--resolve --connect-to"))):
        yield UNKNOWN_HOST


def _curl_urls(text: str, default_scheme: str) -> Iterator[Destination]:
    """Expands `{a,b}` and `[1-9]` as far as they can change the host."""
    pending = [text]
    for _ in range(2 * _MAX_URLS):
        if not pending:
            return
        text = pending.pop()
        glob = _CURL_GLOB.search(text)
        if glob is None or addresses.holds_whole_host(text[: glob.start()]):
            yield from addresses.url(text, default_scheme)
        elif len(text) > 4096:
            break
        else:
            pending += (text[: glob.start()] + one + text[glob.end() :] for one in _choices(glob))
            if len(pending) > _MAX_URLS:
                break
    yield UNKNOWN_HOST


def _choices(glob: re.Match[str]) -> list[str]:
    listed, first, last = glob.groups()
    if listed is not None:
        return listed.split(",")
    if first.isdecimal() and last.isdecimal():
        numbers = range(int(first), int(last) + 1)[: _MAX_URLS + 1]
        return [str(number).zfill(len(first)) for number in numbers]
    return [chr(code) for code in range(ord(first[0]), ord(last[0]) + 1)]


def wget(call: Call) -> Iterator[Finding]:
    options = Arguments(call.args, _WGET_VALUED, shortened=_WGET_VALUED, flags="--proxy --hsts")
    if not options.operands and options.has(_ONLY_PRINTS):
        return
    found: list[Destination] = []
    for text in options.operands:
        # With no scheme, HOST:PATH means FTP.
        if not addresses.SCHEME.match(text) and re.match(r"[^/:\[]+:(?!\d+(/|$))", text):
            found += addresses.endpoint(text.partition(":")[0], 21)
        else:
            found += addresses.url(text)
    for proxy in options.values("--http-proxy --https-proxy --dns-servers"):
        found += addresses.url(proxy, "proxy")
    is_open = options.has("-i --input-file --input-metalink --config -H --span-hosts")
    for command in options.values("-e --execute"):
        name, _, value = command.partition("=")
        name = re.sub(r"[\s_-]", "", name.lower())
        if name in ("httpproxy", "httpsproxy", "ftpproxy"):
            found += addresses.url(value.strip(), "proxy")
        is_open |= name in ("input", "spanhosts") or bool(RESERVED.search(name))
    for listing in filter(addresses.is_url, options.values("-i --input-file")):
        found += addresses.url(listing)
    if is_open or not options.operands:
        found.append(UNKNOWN_HOST)
    yield from sending(found, options.has(_WGET_SENDS))


def httpie(call: Call) -> Iterator[Finding]:
    options = Arguments(call.args, _HTTPIE_VALUED, shortened="--proxy")
    words = options.operands
    if len(words) > 1 and re.fullmatch("[a-zA-Z]+", words[0]):  # The method.
        words = words[1:]
    if not words or options.has("--offline"):
        return
    text = words[0].removeprefix("://")
    if text.startswith(":"):  # As in :3000/path
        text = "localhost" + text
    scheme = "https" if call.program in ("https", "xhs") else "http"
    found = list(addresses.any_url(text if addresses.is_url(text) else f"{scheme}://{text}"))
    for value in options.values("--proxy --resolve"):
        found += addresses.url(value.partition(":")[2], "proxy")
    yield from sending(found, len(words) > 1 or call.stdin is not None or options.has("--raw"))


def aria2(call: Call) -> Iterator[Finding]:
    options = Arguments(call.args, _ARIA_VALUED, shortened=f"{_ARIA_PROXIES} {_ARIA_LISTS}")
    if options.has(_ARIA_LISTS):
        yield UNKNOWN_HOST
    for text in options.operands:
        # Anything but a URL is a torrent or a list of mirrors.
        yield from addresses.url(text) if addresses.is_url(text) else [UNKNOWN_HOST]
    for proxy in options.values(_ARIA_PROXIES):
        yield from addresses.url(proxy, "proxy")


PROGRAMS = {
    **dict.fromkeys(("curl", "curlie", "wcurl"), curl),
    **dict.fromkeys(("wget", "wget2"), wget),
    **dict.fromkeys(("http", "https", "xh", "xhs"), httpie),
    "aria2c": aria2,
}
