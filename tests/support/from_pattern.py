"""Makes random text that matches a rule of the secret scanner.

Hypothesis cannot read the patterns, which are in Rust's dialect, and it favours text that is too
regular to be taken for a credential.
"""

import re
import string

_PRINTABLE = string.ascii_letters + string.digits + string.punctuation + " \n"
_TOKEN = re.compile(
    r"(?P<set>\[\^?\]?(?:\[:\w+:\]|\\.|[^\]])*\]|\\x[\da-fA-F]{2}|\\[^bBzA]|[^\\()|^$])"
    r"|(?P<flags>\(\?[a-z-]+\))|(?P<open>\((?:\?P?<\w+>|\?[a-z-]*:)?)|(?P<anchor>\\.|[\^$])",
    re.DOTALL,
)
_REPEAT = re.compile(r"(?:([?*+])|\{(\d+)(,?)(\d*)\})\??")
_POSIX = {"[:alnum:]": "a-zA-Z0-9", "[:alpha:]": "a-zA-Z", "[:xdigit:]": "0-9a-fA-F"}


def parse(pattern, at=0):
    """Alternatives, each a list of (characters or alternatives, least, most), and their end."""
    alternatives = [[]]
    while at < len(pattern) and pattern[at] != ")":
        if pattern[at] == "|":
            alternatives.append([])
            at += 1
            continue
        token = _TOKEN.match(pattern, at)
        at = token.end()
        if token.lastgroup == "open":
            item, at = parse(pattern, at)
            at += 1
        elif token.lastgroup == "set":
            item = _characters(token[0])
        else:
            continue
        repeat = _REPEAT.match(pattern, at)
        at = repeat.end() if repeat else at
        alternatives[-1].append((item, *_counts(repeat)))
    return alternatives, at


def _characters(written):
    if len(written) == 1 and written != ".":
        return written
    for name, characters in _POSIX.items():
        written = written.replace(name, characters)
    written = written.replace("[[", r"[\[")
    return "".join(re.findall(written, _PRINTABLE)) or " "


def _counts(repeat):
    if repeat is None:
        return 1, 1
    if repeat[1]:
        return {"?": (0, 1), "*": (0, 3), "+": (1, 24)}[repeat[1]]
    least = int(repeat[2])
    most = int(repeat[4] or least + 20) if repeat[3] else least
    return least, min(most, least + 80)


def generate(alternatives, random):
    text = ""
    for item, least, most in random.choice(alternatives):
        # The shortest form is the one that people write, and the hardest to recognize.
        count = random.choice([least, random.randint(least, most)])
        if isinstance(item, str):
            text += "".join(random.choices(item, k=count))
        else:
            text += "".join(generate(item, random) for _ in range(count))
    return text
