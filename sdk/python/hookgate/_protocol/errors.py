"""The errors that the SDK raises."""


class InvalidEvent(ValueError):
    """The caller's own mistake: an unknown hook, or a payload that the hook cannot take."""


class Refused(Exception):
    """The broker will not have this plugin."""


class SettingsFailed(RuntimeError):
    """An `on_settings` function raised. The message has its traceback."""
