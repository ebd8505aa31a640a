"""Matches of the library's rules that are no secret: samples, public keys and hashes."""

import base64
import hmac
import json
import re
import time
from typing import Any

from hookgate_guards.secrets.passwords import is_placeholder, is_throwaway

# Their vendors have them put in web pages and apps.
_PUBLIC_KINDS = re.compile(
    r".*-client-id|.*-pub(?:lic)?(?:-api)?-key|devcycle-(?:client|mobile)-sdk-key|mapbox-api-token"
    r"|new-relic-browser-api-token|posthog-project-api-key"
)
# Google's keys have one form, whether they are for a browser or for a server.
_FOR_A_BROWSER = re.compile(
    r"authDomain|firebaseapp\.com|mobilesdk_app_id|current_key|maps\.googleapis\.com/maps/api/js"
)
_PUBLIC_NAME = re.compile(r"(?i)firebase|(?:public|vite|react_app)_\w*maps")
_NAME = re.compile(r"""([\w. -]{1,60})["'\]\s]{0,4}(?:=>|[:=,>|?]{1,4})[\s"'`=]{0,5}$""")
_HASH = re.compile(r"[\da-f]{32,}|[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}")
_CREDENTIAL_WORD = re.compile(
    r"(?i)key|token|secret|pass|pwd|auth|cred|login|(?<![a-z])pat\b|api\b"
)
_HASH_WORD = re.compile(
    r"(?i)(?<![a-z])(?:sha\d*|md5|hash|commit|checksum|digest|rev|revision|etag|fingerprint)\W*$"
    r"|cache[_. -]?key"
)
# What the Base64 of 32, 48 or 64 bytes has beyond the 40 characters of an AWS key.
_REST_OF_A_DIGEST = re.compile(
    r"[/+](?:[A-Za-z\d+/]{2}=|[A-Za-z\d+/]{23}|[A-Za-z\d+/]{45}==)(?![\w+/=%-])"
)
_PLAIN_PATH = re.compile(r"(?:/(?:[A-Z][a-z]{2,14})*+[a-z\d]*+)+")
_URL_HOST = re.compile(r"(?:://(?:[^/@\s]*@)?|\s(?=localhost\b|127\.))(\[[\da-f:]+\]|[\w.${}-]+)")
_SAMPLE_SIGNING_KEYS = (
    b"secret", b"your-256-bit-secret", b"a-string-secret-at-least-256-bits-long",
    b"super-secret-jwt-token-with-at-least-32-characters-long",
)  # fmt: skip
_COMMIT_LENGTH = 40
_LONG_EXPIRED = 30 * 24 * 3600


def is_harmless(kind: str, secret: str, before: str, after: str) -> bool:
    """`before` and `after` are a few lines of the text around the secret."""
    if is_placeholder(secret) or secret.endswith(("EXAMPLE", "EXAMPLEKEY")):
        return True
    if _PUBLIC_KINDS.fullmatch(kind) or re.search(r"(?i)x{12}|(?:^|[_-])your[_-]", secret):
        return True
    line_before = before.rpartition("\n")[2]
    match kind:
        case "jwt":
            return _is_harmless_jwt(secret)
        case "gcp-api-key":
            return _is_browser_key(before, after)
        case "curl-auth-user" | "curl-auth-header":
            return _is_harmless_login(secret, before, after)
        case "aws-secret-access-key" if _starts_a_digest(after):
            return True
        case "square-access-token" if secret.startswith("EAAA"):
            return len(secret) != 64  # Base64 of small numbers often starts like this.
    name = _NAME.search(line_before[-80:])
    if name and _HASH.fullmatch(secret):
        return _is_hash(kind, secret, name[1], is_assigned="=" in name[0])
    return _is_identifier(secret)


def _is_hash(kind: str, secret: str, name: str, *, is_assigned: bool) -> bool:
    """Whether a hexadecimal value near a vendor's name is a hash or an id, to judge by its name."""
    if _HASH_WORD.search(name):
        return True
    if _CREDENTIAL_WORD.search(name):
        return False
    # The vendor's name alone stands for its key, except in a list of packages and their commits.
    vendor = kind.partition("-")[0]  # Two kinds start with another name than people use.
    words = name.lower().removeprefix("export ").strip()
    is_vendor_alone = words.endswith((vendor, "wandb", "meraki")) or (
        words.isalpha() and vendor not in words
    )
    is_commit = len(secret) == _COMMIT_LENGTH and not is_assigned
    return is_commit or not is_vendor_alone


def _starts_a_digest(after: str) -> bool:
    """Whether the match was cut out of longer Base64, at a "/" or a "+" that starts no path."""
    rest = _REST_OF_A_DIGEST.match(after)
    return rest is not None and not _PLAIN_PATH.fullmatch(rest[0])


def _is_identifier(secret: str) -> bool:
    """A name in a program, which has a token's length by chance."""
    word = r"[A-Z]?[a-z]{2,12}+|[A-Z]{2,12}+"
    if re.fullmatch(rf"_*(?:(?:{word})[_./-]{{1,2}}){{2,}}(?:{word})\d?_*", secret):
        return True
    return re.fullmatch(r"(?:[a-z]{2,12}|[A-Z]{1,4})(?:[A-Z][a-z]{2,12}){3,}", secret) is not None


def _is_browser_key(before: str, after: str) -> bool:
    line_before = before.rpartition("\n")[2]
    if re.search(r"(?i)gemini|genai|server|secret", line_before):
        return False
    if _PUBLIC_NAME.search(line_before):
        return True
    is_field = re.search(r"""(?:apiKey|current_key|[?&]key)["'\s:=]*$""", line_before)
    return bool(is_field and _FOR_A_BROWSER.search(before + after))


def _is_harmless_login(secret: str, before: str, after: str) -> bool:
    command = before.rpartition("curl")[2] + " " + after.partition("curl")[0]
    hosts = _URL_HOST.findall(command) or [""]
    if before.rstrip().lower().endswith("basic"):
        secret = _decode(secret).decode(errors="replace")
    user, colon, password = secret.replace('"', "").replace("'", "").partition(":")
    if not colon or not password:  # A token, which some services take as the user's name.
        password = user
        user = ""
    return all(is_throwaway(user, password, host) for host in hosts)


def _is_harmless_jwt(token: str) -> bool:
    """Unsigned, long expired, the sample of a tutorial, or Supabase's key for browsers."""
    signed, _, signature = token.rpartition(".")
    try:
        claims: Any = json.loads(_decode(signed.partition(".")[2]))
    except (ValueError, RecursionError):
        return False
    if not isinstance(claims, dict):
        return False
    expiry = claims.get("exp")
    samples = (hmac.digest(key, signed.encode(), "sha256") for key in _SAMPLE_SIGNING_KEYS)
    return (
        not signature
        or (isinstance(expiry, int | float) and 0 < expiry < time.time() - _LONG_EXPIRED)
        or claims.get("role") == "anon"
        or claims.get("iss") == "supabase-demo"
        or (claims.get("sub") == "1234567890" and claims.get("name") == "John Doe")
        or _decode(signature) in samples
    )


def _decode(text: str) -> bytes:
    try:
        return base64.urlsafe_b64decode(text + "==")
    except ValueError:
        return b""
