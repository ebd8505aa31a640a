"""The addresses that a fetch tool names."""

from typing import Any

_KEYS = ("url", "urls", "uri", "targetUrl", "ws")
# Tools that take the address inside an object: Claude Code's Monitor, and OpenClaw's browser.
_HOLDERS = ("ws", "request")
# Gemini CLI's tool fetches each word of its prompt that is an address. Claude Code's WebFetch has
# a prompt too, but fetches only its `url`.
_READS_ITS_PROMPT = "web_fetch"
_C0_AND_SPACE = "".join(map(chr, range(0x21)))
_NOT_IN_URLS = str.maketrans("\\", "/", "\t\n\r")


def named_urls(tool_name: str, parameters: dict[str, Any], keys: tuple[str, ...]) -> list[str]:
    """`keys` are the parameters that hold the addresses, if they are not the usual ones."""
    values = [parameters.get(key) for key in keys or _KEYS]
    if not keys:
        holders = [parameters.get(key) for key in _HOLDERS]
        for holder in holders:
            if isinstance(holder, dict):
                values += [holder.get(key) for key in _KEYS]
        prompt = parameters.get("prompt")
        if tool_name == _READS_ITS_PROMPT and isinstance(prompt, str):
            # To JavaScript, U+FEFF is white space.
            values += [word for word in prompt.replace("\ufeff", " ").split() if "://" in word]
    found = []
    for value in values:
        items = value if isinstance(value, list) else [value]
        found += [item for item in items if isinstance(item, str) and item]
    return list(dict.fromkeys(found))


def as_parsed(url: str) -> str:
    """An address with what the URL standard ignores taken out, and with its slashes put right."""
    return url.strip(_C0_AND_SPACE).translate(_NOT_IN_URLS)
