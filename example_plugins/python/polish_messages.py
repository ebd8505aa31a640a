"""A message post-processor: tidies the text, adds an AI footer and keeps to a length limit."""

import re

from hookgate import Plugin
from hookgate.events import MessageSending

plugin = Plugin("polish_messages")

FOOTER = "\n\n— Written by an AI assistant"
LIMIT = 4000


@plugin.on("message_sending", priority=-10)
def polish(event: MessageSending) -> None:
    lines = [line.rstrip() for line in (event.message.text or "").splitlines()]
    text = re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip().removesuffix(FOOTER)
    if not text:
        return
    room = LIMIT - len(FOOTER)
    if len(text) > room:
        text = text[: room - 1] + "…"
    event.message.text = text + FOOTER


if __name__ == "__main__":
    plugin.run()
