"""The hookgate broker. `Broker` runs it inside a Python host; `testing` runs plugins in a test."""

from typing import TYPE_CHECKING

from hookgate_broker.errors import ConfigError as ConfigError

if TYPE_CHECKING:
    from hookgate_broker.broker import Broker as Broker
else:
    # Loaded on first use, so that `hookgate emit` does not pay for the whole broker.
    def __getattr__(name: str) -> object:
        if name != "Broker":
            raise AttributeError(f"module 'hookgate_broker' has no attribute {name!r}")
        from hookgate_broker.broker import Broker

        return Broker
