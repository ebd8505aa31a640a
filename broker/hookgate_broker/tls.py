"""The broker's certificate, which is read again whenever a peer connects."""

import logging
import ssl
from collections.abc import Callable

import grpc

from hookgate_broker.config import Config
from hookgate_broker.errors import ConfigError

_log = logging.getLogger("hookgate")


def read_certificate(config: Config) -> grpc.ServerCertificateConfiguration:
    assert config.tls
    cert, key = config.resolve(config.tls.cert_file), config.resolve(config.tls.key_file)
    ca = config.resolve(config.tls.client_ca_file) if config.tls.client_ca_file else None
    try:
        pair, roots = (key.read_bytes(), cert.read_bytes()), ca.read_bytes() if ca else None
        # gRPC would only say that it failed to bind.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(cert, key, password="")
        if ca:
            context.load_verify_locations(ca)
    except ssl.SSLError as error:
        raise ConfigError(f"tls: these are not PEM files that belong together: {error}") from None
    except OSError as error:
        raise ConfigError(f"tls: cannot read {error.filename}: {error.strerror}") from None
    return grpc.ssl_server_certificate_configuration([pair], roots)


def server_credentials(current: Callable[[], Config]) -> grpc.ServerCredentials:
    def stamp() -> object:
        config = current()
        assert config.tls
        names = config.tls.cert_file, config.tls.key_file, config.tls.client_ca_file
        stats = (config.resolve(name).stat() for name in names if name)
        return [(stat.st_ino, stat.st_mtime_ns, stat.st_size) for stat in stats]

    loaded = stamp()

    def fetch() -> grpc.ServerCertificateConfiguration | None:
        nonlocal loaded
        try:
            if (now := stamp()) != loaded:
                loaded = now
                return read_certificate(current())
        except (OSError, ConfigError) as error:
            _log.warning("keeping the old certificate: %s", error)
        return None

    config = current()
    mutual = bool(config.tls and config.tls.client_ca_file)
    return grpc.dynamic_ssl_server_credentials(read_certificate(config), fetch, mutual)  # type: ignore[arg-type]
