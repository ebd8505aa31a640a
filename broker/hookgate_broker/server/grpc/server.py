"""The gRPC server: its options, its sockets, and the standard services."""

import os
import secrets
from collections.abc import Callable
from typing import Any
from urllib.parse import quote

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from hookgate._protocol import wire
from hookgate._protocol.address import Address
from hookgate._transport import grpc_setup
from hookgate.v1 import (
    admin_pb2_grpc,
    approval_pb2_grpc,
    history_pb2_grpc,
    host_pb2_grpc,
    plugin_pb2_grpc,
)
from hookgate_broker.config.model import Config
from hookgate_broker.errors import ConfigError
from hookgate_broker.lifecycle.control import Control
from hookgate_broker.server import sockets, tls
from hookgate_broker.server.grpc.admin_service import AdminService
from hookgate_broker.server.grpc.approval_service import ApprovalService
from hookgate_broker.server.grpc.history_service import HistoryService
from hookgate_broker.server.grpc.host_service import HostService
from hookgate_broker.server.grpc.interceptor import ROLES, Interceptor
from hookgate_broker.server.grpc.plugin_service import PluginService
from hookgate_broker.server.sessions import Sessions

OPTIONS: list[tuple[str, Any]] = [
    ("grpc.so_reuseport", 0),  # Or a second broker would share the port.
    # Clients may send keepalives as often as they like, and ours find peers that have vanished.
    ("grpc.http2.max_ping_strikes", 0),
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.keepalive_time_ms", 20_000),
    ("grpc.keepalive_timeout_ms", 60_000),
    ("grpc.http2.max_pings_without_data", 0),
    # A peer without credentials can keep no stream open, so these two close its connection.
    ("grpc.server_handshake_timeout_ms", 10_000),
    ("grpc.max_connection_idle_ms", 30_000),
    ("grpc.max_concurrent_streams", 1024),
    # gRPC buffers a window of each stream before we can refuse it. Left to itself, it starts at
    # this size and widens the window for a peer that sends much, a stranger included.
    ("grpc.http2.bdp_probe", 0),
    ("grpc.http2.lookahead_bytes", 4 << 20),
    ("grpc.http2.max_frame_size", 4 << 20),
    # By default gRPC starts refusing new calls when 1,000 wait to be picked up.
    ("grpc.server.max_pending_requests", 10_000),
    ("grpc.server.max_pending_requests_hard_limit", 20_000),
]


def create(
    control: Control,
    sessions: Sessions,
    hosts: HostService,
    admin: AdminService,
    history: HistoryService,
) -> grpc.aio.Server:
    grpc_setup.start()
    engine = control.engine
    limit = wire.max_frame_bytes(engine.registry.config.limits.payload_bytes)
    options = [*OPTIONS, ("grpc.max_receive_message_length", limit)]
    server = grpc.aio.server(interceptors=[Interceptor(sessions)], options=options)
    host_pb2_grpc.add_HostServiceServicer_to_server(hosts, server)
    plugin_pb2_grpc.add_PluginServiceServicer_to_server(PluginService(engine, sessions), server)
    admin_pb2_grpc.add_AdminServiceServicer_to_server(admin, server)
    approvals = ApprovalService(engine.approvals, sessions)
    approval_pb2_grpc.add_ApprovalServiceServicer_to_server(approvals, server)
    history_pb2_grpc.add_HistoryServiceServicer_to_server(history, server)
    checks = health.aio.HealthServicer()
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    names = *ROLES, health.SERVICE_NAME, reflection.SERVICE_NAME
    reflection.enable_server_reflection(names, server)

    async def report() -> None:
        """The server as a whole, and its host service, are healthy when the broker is ready."""
        states = health_pb2.HealthCheckResponse
        for name, role in [("", "host"), *ROLES.items()]:
            serving = control.ready or role != "host"
            await checks.set(name, states.SERVING if serving else states.NOT_SERVING)

    was_ready = None
    were_wanted = None

    def on_change() -> None:
        nonlocal was_ready, were_wanted
        wanted = engine.registry.snapshot.wanted_hooks()
        if control.ready != was_ready or wanted != were_wanted:
            was_ready = control.ready
            were_wanted = wanted
            engine.spawn(report())
            hosts.welcome()

    engine.registry.on_change.append(on_change)
    on_change()
    return server


def bind(server: grpc.aio.Server, address: Address, config: Callable[[], Config]) -> None:
    try:
        if address.path:
            _bind_unix(server, address.path)
            return
        sockets.check_free(address)
        if config().tls:
            server.add_secure_port(str(address), tls.server_credentials(config))
        else:
            server.add_insecure_port(str(address))
    except RuntimeError:
        raise ConfigError(f"cannot listen on {address}: gRPC failed to bind to it") from None


def _bind_unix(server: grpc.aio.Server, path: str) -> None:
    """When gRPC stops, it deletes whatever socket has the name that it bound to.

    That could be another broker's by then. So it binds to a temporary name, and we rename it.
    """
    temporary = f"{path}.{secrets.token_hex(2)}"  # As long as the HTTP socket's, so it fits.
    # gRPC listens as it binds, so a chmod alone would come too late for an early peer.
    umask = os.umask(0o077)
    try:
        server.add_insecure_port(f"unix:{quote(temporary)}")
    finally:
        os.umask(umask)
    os.chmod(temporary, 0o600)
    os.rename(temporary, path)
