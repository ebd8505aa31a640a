"""The options on the hook's command line."""

TIMEOUT = 20.0
CREDENTIAL_FILES = ("token_file", "ca_file", "cert_file", "key_file")
NO_STANDBY = "off"
_NAMES = ("address", "timeout", "wait", "ask", "config", "receipts", "standby", *CREDENTIAL_FILES)


class UsageError(ValueError):
    """The command line is wrong, so the usage is shown too."""


def parse_options(arguments: list[str]) -> dict[str, str]:
    """Of an option that is given twice, the last counts."""
    options = {}
    words = iter(arguments)
    for word in words:
        flag, _, value = word.partition("=")
        name = flag.removeprefix("--").replace("-", "_")
        value = value or next(words, "")
        if name not in _NAMES or flag[:2] != "--" or not value:
            raise UsageError(f"{flag} is not an option, or has no value")
        options[name] = value
    if options.get("ask", "approvers") != "approvers":
        raise UsageError("--ask takes only the value approvers")
    return options
