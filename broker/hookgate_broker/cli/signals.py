"""Lets a command that starts plugins stop them when it is told to end."""

import signal


def treat_sigterm_as_ctrl_c() -> None:
    # A script's background job inherits an ignored SIGINT, which would swallow the SIGTERM too.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
