"""How a host, a plugin or an admin proves who it is.

The hook command loads this on every tool call, so it imports nothing that is slow to load.
"""

import os


class Credentials:
    """A bearer token and TLS files. What is not given comes from the environment.

    The variables are HOOKGATE_TOKEN, HOOKGATE_TOKEN_FILE, HOOKGATE_CA_FILE, HOOKGATE_CERT_FILE
    and HOOKGATE_KEY_FILE. Files are read at each connection, so they can be replaced at any time.
    """

    def __init__(
        self,
        *,
        token: str | None = None,
        token_file: str | os.PathLike[str] | None = None,
        ca_file: str | os.PathLike[str] | None = None,
        cert_file: str | os.PathLike[str] | None = None,
        key_file: str | os.PathLike[str] | None = None,
    ) -> None:
        if not token and not token_file:
            token = os.environ.get("HOOKGATE_TOKEN")
            token_file = os.environ.get("HOOKGATE_TOKEN_FILE")
        self._token = token
        self.token_file = token_file
        self.ca_file = ca_file or os.environ.get("HOOKGATE_CA_FILE")
        self.cert_file = cert_file or os.environ.get("HOOKGATE_CERT_FILE")
        self.key_file = key_file or os.environ.get("HOOKGATE_KEY_FILE")
        if bool(self.cert_file) != bool(self.key_file):
            raise ValueError("a client certificate and its key must be given together")

    def token(self) -> str | None:
        """The token to present now: of several in a file, the first."""
        if self._token:
            return split_tokens(self._token, "the token")[0]
        return read_tokens(self.token_file)[0] if self.token_file else None


def read_tokens(path: str | os.PathLike[str]) -> list[str]:
    with open(path, encoding="utf-8", errors="replace") as file:
        return split_tokens(file.read(), str(path))


def split_tokens(text: str, source: str) -> list[str]:
    # A byte order mark survives `$(cat FILE)`, and `cat NEW OLD` puts one on a later line.
    lines = (line.removeprefix("\ufeff").strip() for line in text.splitlines())
    tokens = [line for line in lines if line]
    if not tokens:
        raise ValueError(f"{source} is empty")
    if not all(token.isascii() and token.isprintable() and " " not in token for token in tokens):
        raise ValueError(f"{source} must be printable ASCII without spaces, one token per line")
    return tokens
