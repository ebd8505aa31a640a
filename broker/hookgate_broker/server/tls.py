"""The broker's certificate, which is read again whenever a peer connects."""

import contextlib
import logging
import ssl
from collections.abc import Callable

import grpc

from hookgate._transport import pem
from hookgate_broker.config.model import Config
from hookgate_broker.errors import ConfigError

_log = logging.getLogger("hookgate")


def read_certificate(config: Config, known: pem.Pem | None = None) -> pem.Pem:
    """Files that still hold what is `known` are not checked again."""
    assert config.tls
    names = config.tls.client_ca_file, config.tls.key_file, config.tls.cert_file
    files = [config.resolve(name) if name else None for name in names]
    try:
        certificate = pem.read(*files)
        if certificate != known:
            pem.check(*files)
    except ValueError as error:
        raise ConfigError(f"tls: {error}") from None
    return certificate


def server_credentials(current: Callable[[], Config]) -> grpc.ServerCredentials:
    """If the files become unusable, new connections go on getting the last good certificate."""
    loaded = read_certificate(current())
    last_error: str | None = None

    def fetch() -> grpc.ServerCertificateConfiguration | None:
        """gRPC calls this for each new connection. None means that nothing has changed."""
        nonlocal loaded, last_error
        try:
            pem = read_certificate(current(), loaded)
        except ConfigError as error:
            if str(error) != last_error:  # Once, or anyone who can connect could fill the log.
                last_error = str(error)
                _log.warning("keeping the old certificate: %s", error)
            return None
        last_error = None
        if pem == loaded:
            return None
        loaded = pem
        _log.info("the TLS files have changed; new connections use them")
        return _for_grpc(pem)

    return grpc.dynamic_ssl_server_credentials(_for_grpc(loaded), fetch, loaded.ca is not None)  # type: ignore[arg-type]


def _for_grpc(pem: pem.Pem) -> grpc.ServerCertificateConfiguration:
    assert pem.key and pem.cert
    return grpc.ssl_server_certificate_configuration([(pem.key, pem.cert)], pem.ca)


def https_context(current: Callable[[], Config]) -> ssl.SSLContext:
    """For HTTP. As with gRPC, each new connection gets the last good certificate."""
    loaded = read_certificate(current())
    latest = _for_https(current())

    def choose(connection: ssl.SSLObject, name: str | None, first: ssl.SSLContext) -> None:
        nonlocal loaded, latest
        with contextlib.suppress(ConfigError, OSError):
            pem = read_certificate(current(), loaded)
            if pem != loaded:
                latest = _for_https(current())
                loaded = pem
        connection.context = latest

    first = _for_https(current())
    first.sni_callback = choose
    return first


def _for_https(config: Config) -> ssl.SSLContext:
    assert config.tls
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(
        config.resolve(config.tls.cert_file), config.resolve(config.tls.key_file)
    )
    return context
