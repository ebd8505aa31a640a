"""A plugin, as its author sees it: typed ways to subscribe, and `run`."""

from functools import partial
from typing import Any, Unpack, cast

from hookgate import events
from hookgate._plugin.declaration import Declaration
from hookgate._plugin.overloads import Observe, Subscribe
from hookgate._plugin.signatures import Handler, Options
from hookgate._protocol.credentials import Credentials
from hookgate.v1 import plugin_pb2


class Plugin(Declaration):
    """Subscribe handlers with the decorators, then call `run`.

    `on` handlers may rewrite the event in place and give any verdict that the hook allows.
    `guard` handlers may block or ask. They always see the final payload, and so may be called
    twice. `observe` handlers are told the decision afterwards.

    An `async def` handler runs on the plugin's event loop, and a `def` handler on a thread.
    """

    def __init__(self, id: str, *, name: str = "", version: str = "") -> None:
        super().__init__(id, name, version)
        self.on = cast(Subscribe, partial(self._subscriber, plugin_pb2.KIND_ON))
        self.guard = cast(Subscribe, partial(self._subscriber, plugin_pb2.KIND_GUARD))
        self.observe = cast(Observe, partial(self._subscriber, plugin_pb2.KIND_OBSERVE))

    def register_hook(self, hook: str, handler: Handler[Any], **options: Unpack[Options]) -> None:
        """The same as `on`, without the decorator."""
        self.on(hook, **options)(handler)

    def on_conversation_binding_resolved(
        self, handler: Handler[events.ConversationBinding]
    ) -> Handler[events.ConversationBinding]:
        """Short for `on("conversation_binding_resolved")`."""
        return self.on("conversation_binding_resolved")(handler)

    def run(
        self, address: str | list[str] | None = None, *, credentials: Credentials | None = None
    ) -> None:
        """Serves every broker at `address` until SIGTERM or Ctrl-C, reconnecting as needed.

        Exits the process with a message if the plugin's code has a certain mistake, or if the
        broker refuses the plugin.
        """
        # gRPC reads its settings when it is first used, so they come before the other import.
        from hookgate._transport import process_tuning

        process_tuning.prepare_grpc()
        from hookgate._plugin import connection

        connection.run(self, address, credentials)
