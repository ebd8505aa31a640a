"""Keeps the user's HOOKGATE_ variables, which lead to a real broker, from where they do harm."""

import os


def stripped() -> dict[str, str]:
    """This process's environment without them, for a child."""
    return {name: text for name, text in os.environ.items() if not name.startswith("HOOKGATE_")}


def forget() -> None:
    """Takes them out of this process's own environment."""
    for name in os.environ.keys() - stripped().keys():
        del os.environ[name]
