"""The errors that the SDK raises."""


class InvalidEvent(ValueError):
    """The caller's own mistake: an unknown hook, or a payload that the hook cannot take."""


class Refused(Exception):
    """The broker will not have this plugin."""


class HandlerError(Exception):
    """A handler raises it to fail with a message and no traceback, as when a service is down."""


class StoreError(RuntimeError):
    """A handler cannot have its labels, count or state. It has failed, even if it catches this."""


class SettingsFailed(RuntimeError):
    """An `on_settings` function raised. The message has its traceback."""
