"""A sensitive-word filter: cancels a message that holds one of the operator's words."""

import unicodedata
from collections.abc import Iterable

from hookgate import Plugin, Verdict, cancel
from hookgate.events import MessageSending

plugin = Plugin("filter_words")

DEFAULT_WORDS = ["confidential", "password", "机密", "密码"]


def fold(text: str) -> str:
    """Makes case, full-width forms and invisible characters not matter."""
    normal = unicodedata.normalize("NFKC", text).casefold()
    return "".join(character for character in normal if unicodedata.category(character) != "Cf")


def mentions(text: str | None, words: Iterable[str]) -> bool:
    # By substring, since Chinese has no spaces between its words.
    folded = fold(text or "")
    return any(fold(word) in folded for word in words)


@plugin.guard("message_sending", priority=100)
def check(event: MessageSending) -> Verdict | None:
    if mentions(event.message.text, plugin.settings.get("words", DEFAULT_WORDS)):
        return cancel("the message holds a sensitive word")
    return None


if __name__ == "__main__":
    plugin.run()
