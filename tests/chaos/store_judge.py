"""What the store must remember under chaos, worked out from what the host was told."""

import json
from collections import Counter

LIMIT = 20
BATCH = 10_000  # So many events in a row share a counter. About one in a hundred is counted.


def conversation(tool, n):
    if tool == "count":
        return f"batch{n // BATCH}"
    return f"marked{n}" if tool == "mark" else f"c{n % 500}"


def report(decision):
    """What the `memory` plugin saw, which it tells in its note."""
    [text] = [note.text for note in decision.notes if note.plugin == "memory"]
    return json.loads(text)["saw"]


class Limits:
    """The counted events of each batch. Its memory grows by two numbers for a whole batch."""

    def __init__(self):
        self.sent = Counter()
        self.let_through = Counter()

    def send(self, n):
        self.sent[n // BATCH] += 1

    def judge(self, n, decision):
        """For a decision that is right in all else. Returns what is wrong with it, if anything."""
        batch = n // BATCH
        if decision.outcome != "block":
            self.let_through[batch] += 1
            if self.let_through[batch] > LIMIT:
                return "WRONG: more than the limit passed"
        elif decision.rule != "limit":
            return None
        # Events in flight count too, so only the number sent is a certain bound.
        return "WRONG: counted twice" if report(decision) > self.sent[batch] else None

    def reached(self):
        return sum(count == LIMIT for count in self.let_through.values())


def judge_recall(marked, mark, recall):
    """`mark` is the decision on the event numbered `marked`, and `recall` that on the next one."""
    saw = report(recall)
    if mark.outcome == "block":
        return "WRONG: a blocked event left a label" if saw["labels"] else None
    if saw["labels"] != [str(marked)]:
        return "WRONG: lost a label"
    return None if saw["state"] == marked else "WRONG: lost a value"
