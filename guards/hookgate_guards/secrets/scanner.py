"""Finds credentials in bytes, offline."""

import bisect
import functools
import hashlib
import itertools
import re
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import kingfisher_sdk

from hookgate_guards.secrets import encoded, passwords, surroundings
from hookgate_guards.secrets.encoded import Span
from hookgate_guards.secrets.harmless import is_harmless
from hookgate_guards.secrets.surroundings import BETWEEN, Excerpt

_OWN_KINDS = {"connection-string-password", "aws-session-token", "private-key"}
# The library finds all the signs in the time that `re` takes to look for one.
_SIGNS = kingfisher_sdk.Scanner(
    kingfisher_sdk.Rules([Path(__file__).with_name("signs.yml")], builtins=False, cache=False),
    base64=False,
)

# The library wants a key's last line too, which `head` cuts off.
_CUT_KEY = re.compile(
    rb"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:(?:\s|\\[nr]){1,20}+[A-Za-z0-9+/=]{40,}+)++"
)
# The library reports these only beside their other half, but each is a secret alone.
_SECRET_HALVES = {"aws-secret-access-key", "exoscale-api-secret", "polymarket-api-secret"}
# `passwords` finds these in more kinds of URL, and judges each by its host.
_URL_KINDS = {"generic-credential-uri", "mongodb-connection-string"}
_LOGINS = {"login-in-url": passwords.in_urls, "login-in-field": passwords.in_fields}  # By sign.
_CHUNK = 1 << 18
_OVERLAP = 1 << 14
_CONTEXT = 300
_BLOB_EDGE = 2048  # The bytes that are scanned at each end of binary data.
_LAYERS = 2  # Of Base64.
_REMEMBERED = 1024
_MAX_SECONDS = 10  # The broker has given up by then, and the thread should too.


class Found(NamedTuple):
    """A credential, by its offsets in bytes."""

    start: int
    end: int
    kind: str


def kind_of(rule_id: str) -> str:
    return re.sub(r"^(betterleaks\.|veles\.secrets/)|\.\d+$", "", rule_id)


def all_kinds(rules: kingfisher_sdk.Rules) -> set[str]:
    """Every kind that a mark or a reason can name."""
    return _OWN_KINDS | {kind_of(rule["id"]) for rule in rules.metadata()}


class Scanner:
    """The library's rules and this package's own, less the kinds that the settings ignore."""

    def __init__(self, rules: kingfisher_sdk.Rules, ignore: Iterable[str] = ()) -> None:
        self.kinds = all_kinds(rules)
        self._library = kingfisher_sdk.Scanner(rules)
        self._ignore = frozenset(ignore)
        self._clean: set[bytes] = set()

    def find(self, data: bytes) -> list[Found]:
        """In order. Raises TimeoutError if time runs out, and never returns a part."""
        # A result is looked at twice: to redact it, and to check what is left.
        digest = hashlib.sha256(data).digest()
        if digest in self._clean:
            return []
        found = sorted(self._find(data, time.monotonic() + _MAX_SECONDS, _LAYERS))
        if not found:
            if len(self._clean) >= _REMEMBERED:
                self._clean.clear()
            self._clean.add(digest)
        return found

    def _find(self, data: bytes, deadline: float, layers: int) -> set[Found]:
        data = data.replace(b"\0", b" ")  # Or the library reads it as UTF-16.
        shape = encoded.outline(data)
        words = encoded.long_words(data, shape)
        blobs = list(encoded.blobs(data, words))
        text = _hollowed(data, blobs)
        if text is not data:
            shape = _hollowed(shape, blobs)
            words = encoded.long_words(text, shape)

        signs = _signs_in(text, deadline)
        found = set(_passwords(text, signs, deadline))
        if "private-key" in signs:
            found.update(Found(*match.span(), "private-key") for match in _CUT_KEY.finditer(data))
        scan = functools.partial(self._places, deadline)
        excerpts = itertools.chain(
            _chunks(text),
            surroundings.around_words(text, shape, words, scan),
            surroundings.around_short_pieces(text) if "short-pieces" in signs else (),
        )
        starts = [blob.start for blob in blobs]
        for match in self._matches(text, excerpts, deadline):
            nearest = bisect.bisect_right(starts, match.start) - 1
            if nearest < 0 or not blobs[nearest].explains(match.start, match.end):
                found.add(match)
        if layers:
            found.update(self._in_encoded_text(blobs, deadline, layers - 1))
        return {each for each in found if each.kind not in self._ignore}

    def _in_encoded_text(
        self, blobs: list[encoded.Blob], deadline: float, layers: int
    ) -> Iterator[Found]:
        """Base64 that holds a credential is a credential as a whole."""
        texts = [(blob, blob.text + BETWEEN) for blob in blobs if blob.text]
        if not texts:
            return
        ends = list(itertools.accumulate(len(text) for _, text in texts))
        for inner in self._find(b"".join(text for _, text in texts), deadline, layers):
            blob, _ = texts[bisect.bisect_right(ends, inner.start)]
            yield Found(blob.start, blob.end, inner.kind)

    def _matches(
        self, data: bytes, excerpts: Iterable[Excerpt], deadline: float
    ) -> Iterator[Found]:
        """What the library's rules find, less what is harmless."""
        judged: dict[Found, bool] = {}  # Whether each match is harmless.
        for excerpt in excerpts:
            for match, finding in self._scan(excerpt, deadline):
                if match not in judged:
                    judged[match] = _is_false(finding, match, data)
        # An excerpt may cut the end off a harmless match. What is left of it is harmless too.
        harmless_ends = {(m.start, m.kind): m.end for m in sorted(judged) if judged[m]}
        for match in judged:
            if match.end > harmless_ends.get((match.start, match.kind), 0):
                yield match

    def _places(self, deadline: float, data: bytes) -> Iterator[Span]:
        for chunk in _chunks(data):
            for match, _ in self._scan(chunk, deadline):
                yield match.start, match.end

    def _scan(
        self, excerpt: Excerpt, deadline: float
    ) -> Iterator[tuple[Found, kingfisher_sdk.Finding]]:
        _keep_to(deadline)
        if excerpt.data.isspace():
            return
        for finding in self._library.scan(excerpt.data):
            kind = kind_of(finding.rule_id)
            if finding.visible or kind in _SECRET_HALVES:
                where = finding.location
                start = excerpt.start + where["start_offset"]
                yield Found(start, excerpt.start + where["end_offset"], kind), finding


def _chunks(data: bytes) -> Iterator[Excerpt]:
    """Data is scanned in pieces, so that time stays linear and other calls get their turn."""
    for at in range(0, len(data), _CHUNK):
        yield Excerpt(at, data[at : at + _CHUNK + _OVERLAP])


def _keep_to(deadline: float) -> None:
    if time.monotonic() > deadline:
        raise TimeoutError(f"the scan took over {_MAX_SECONDS} s")


def _signs_in(data: bytes, deadline: float) -> set[str]:
    """The ids of the rules in signs.yml that match."""
    signs: set[str] = set()
    for chunk in _chunks(data):
        _keep_to(deadline)
        # The line break keeps the library from taking the first bytes for a byte order mark.
        signs.update(finding.rule_id for finding in _SIGNS.scan(b"\n" + chunk.data))
    return signs


def _passwords(data: bytes, signs: set[str], deadline: float) -> Iterator[Found]:
    """The real passwords in URLs and connection strings."""
    for sign, logins in _LOGINS.items():
        if sign in signs:
            for login in logins(data):
                _keep_to(deadline)
                if not passwords.is_throwaway(login.user, login.password, login.host):
                    yield Found(login.start, login.end, login.kind)


def _is_false(finding: kingfisher_sdk.Finding, match: Found, data: bytes) -> bool:
    if match.kind in _URL_KINDS:
        parts = finding.captures
        url = parts.get("uri", finding.secret).encode()
        if not finding.is_base64_encoded and any(any(logins(url)) for logins in _LOGINS.values()):
            return True
        return passwords.is_throwaway(parts["username"], parts["password"], parts["host"])
    before = data[max(match.start - _CONTEXT, 0) : match.start].decode(errors="replace")
    after = data[match.end : match.end + _CONTEXT].decode(errors="replace")
    return is_harmless(match.kind, finding.secret, before, after)


def _hollowed(data: bytes, blobs: list[encoded.Blob]) -> bytes:
    """The data with the inside of each large blob blanked, since it needs no scan.

    It is the same object if there is no such blob.
    """
    parts = []
    done = 0
    for blob in blobs:
        start = blob.start + _BLOB_EDGE
        end = blob.end - _BLOB_EDGE
        if start < end:
            parts += [data[done:start], b" " * (end - start)]
            done = end
    return b"".join([*parts, data[done:]]) if parts else data
