"""The background broker: the one that `hookgate start` or a hook starts, with no init system."""
