"""Write hookgate plugins, and emit events from a host."""

import importlib

TYPE_CHECKING = False
if TYPE_CHECKING:
    from hookgate._client import AsyncClient as AsyncClient
    from hookgate._credentials import Credentials as Credentials
    from hookgate._decision import Decision as Decision
    from hookgate._errors import InvalidEvent as InvalidEvent
    from hookgate._plugin import Plugin as Plugin
    from hookgate._sync_client import Client as Client
    from hookgate._verdicts import Verdict as Verdict
    from hookgate._verdicts import answer as answer
    from hookgate._verdicts import ask as ask
    from hookgate._verdicts import block as block
    from hookgate._verdicts import cancel as cancel

_MODULES = {
    "AsyncClient": "_client",
    "Client": "_sync_client",
    "Credentials": "_credentials",
    "Decision": "_decision",
    "InvalidEvent": "_errors",
    "Plugin": "_plugin",
    "Verdict": "_verdicts",
    "answer": "_verdicts",
    "ask": "_verdicts",
    "block": "_verdicts",
    "cancel": "_verdicts",
}

if not TYPE_CHECKING:
    __all__ = list(_MODULES)

    # Names load on first use: a hook command starts once per tool call and cannot afford gRPC.
    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'hookgate' has no attribute {name!r}")
        value = globals()[name] = getattr(
            importlib.import_module(f"hookgate.{_MODULES[name]}"), name
        )
        return value
