"""Write hookgate plugins, and emit events from a host."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from hookgate._client.async_client import AsyncClient as AsyncClient
    from hookgate._client.sync_client import Client as Client
    from hookgate._plugin.api import Plugin as Plugin
    from hookgate._protocol.credentials import Credentials as Credentials
    from hookgate._protocol.decision import Decision as Decision
    from hookgate._protocol.errors import HandlerError as HandlerError
    from hookgate._protocol.errors import InvalidEvent as InvalidEvent
    from hookgate._protocol.errors import StoreError as StoreError
    from hookgate._protocol.verdicts import Verdict as Verdict
    from hookgate._protocol.verdicts import answer as answer
    from hookgate._protocol.verdicts import ask as ask
    from hookgate._protocol.verdicts import block as block
    from hookgate._protocol.verdicts import cancel as cancel

_MODULES = {
    "AsyncClient": "_client.async_client",
    "Client": "_client.sync_client",
    "Credentials": "_protocol.credentials",
    "Decision": "_protocol.decision",
    "HandlerError": "_protocol.errors",
    "InvalidEvent": "_protocol.errors",
    "Plugin": "_plugin.api",
    "StoreError": "_protocol.errors",
    "Verdict": "_protocol.verdicts",
    "answer": "_protocol.verdicts",
    "ask": "_protocol.verdicts",
    "block": "_protocol.verdicts",
    "cancel": "_protocol.verdicts",
}

if not TYPE_CHECKING:
    __all__ = list(_MODULES)

    # Names load on first use: a hook command starts once per tool call and cannot afford gRPC.
    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'hookgate' has no attribute {name!r}")
        import importlib

        module = importlib.import_module(f"hookgate.{_MODULES[name]}")
        value = globals()[name] = getattr(module, name)
        return value
