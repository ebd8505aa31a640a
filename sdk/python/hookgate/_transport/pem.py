"""Reads TLS files, and says what is wrong with them, which gRPC would not."""

import codecs
import os
import ssl
from pathlib import Path
from typing import NamedTuple

File = str | os.PathLike[str] | None


class Pem(NamedTuple):
    """The contents of the TLS files, in the order in which gRPC takes them."""

    ca: bytes | None
    key: bytes | None
    cert: bytes | None


def read(ca_file: File, key_file: File, cert_file: File) -> Pem:
    try:
        return Pem(*map(_read, (ca_file, key_file, cert_file)))
    except OSError as error:
        raise ValueError(f"cannot read {error.filename}: {error.strerror}") from None


def check(ca_file: File, key_file: File, cert_file: File) -> None:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        if ca_file:
            context.load_verify_locations(ca_file)
    except OSError:
        raise ValueError(f"{ca_file} holds no PEM certificate") from None
    try:
        if cert_file:
            context.load_cert_chain(cert_file, key_file, password="")
    except OSError:
        raise ValueError(
            f"{cert_file} and {key_file} are not a PEM certificate and its unencrypted key"
        ) from None


def _read(file: File) -> bytes | None:
    return Path(file).read_bytes().removeprefix(codecs.BOM_UTF8) if file else None
