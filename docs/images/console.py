"""Takes the README's pictures of the console: python docs/images/console.py

With a folder as its argument, it puts a picture of every screen there instead: on a laptop and a
phone, light and dark, empty and after a busy week. Look at them after a change to the pages.

The broker is that of `hookgate demo --console`. The week is made of copies of its real decisions.
"""

import asyncio
import itertools
import random
import sys
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec
from msgspec.structs import replace

from hookgate import AsyncClient
from hookgate_broker.cli.demo import console_demo
from hookgate_broker.cli.demo.agents import ASKING, BUSY
from hookgate_broker.cli.demo.scratch_broker import copy_of, serving
from hookgate_broker.config.load import load
from hookgate_broker.history import writing
from hookgate_broker.journal.records import ApprovalRecord, DecisionRecord, Record, acted
from hookgate_broker.store.location import locate
from hookgate_broker.store.store import Store

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parents[1] / "tests/support"))

from browser import LAPTOP, PHONE, chromium, press  # noqa: E402

SIZES = {"laptop": LAPTOP, "phone": PHONE}
LISTS = ["inbox", "answered", "grants", "activity", "rules", "plugins"]


async def play(address, number):
    """Each agent does its task once, and leaves its request open."""
    async with AsyncClient(address) as gate:
        for agent in [BUSY, *ASKING]:
            conversation = f"{agent.task}-{number}"
            for call in agent.calls[:-1]:
                await console_demo.send(gate, agent, call, conversation)
            last = agent.payload(agent.calls[-1], conversation)
            await gate.emit("before_tool_call", last, wait=0)


def rehearse():
    """The log's records of one round of the agents."""
    with copy_of("console_demo") as folder:
        console_demo.prepare(folder)
        with serving(folder) as broker:
            asyncio.run(play(broker.address, 0))
        return msgspec.json.Decoder(Record).decode_lines((folder / "decisions.jsonl").read_bytes())


def busy_week(records):
    chance = random.Random(1)
    decisions = [record for record in records if isinstance(record, DecisionRecord)]
    weights = [chance.randint(1, 6) if any(map(acted, each.trace)) else 40 for each in decisions]
    opened = {record.event_id: record for record in records if isinstance(record, ApprovalRecord)}
    ids = itertools.count()
    for hours_ago in range(7 * 24, 0, -1):
        start = datetime.now(UTC) - timedelta(hours=hours_ago)
        calls = chance.randint(40, 160) if 8 <= start.hour < 19 else chance.randint(5, 30)
        for place, model in enumerate(chance.choices(decisions, weights, k=calls)):
            copy = {
                "time": start + timedelta(hours=place / calls),
                "event_id": f"{next(ids):016x}",
                "conversation": f"{model.conversation}{hours_ago}",
            }
            if model.event_id in opened:
                copy["approval_id"] = copy["event_id"]
            yield replace(model, **copy)
            if model.event_id in opened:
                [action] = chance.choices(["approved", "denied", "expired"], [8, 2, 1])
                yield replace(opened[model.event_id], **copy, action=action)


async def store_history(folder, records):
    store = Store(locate(load(folder / "hookgate.toml")), timeout=60)
    for number, start in enumerate(range(0, len(records), writing.MAX_BATCH), 1):
        batch = writing.Batch(records[start : start + writing.MAX_BATCH], "pictures", number)
        await store.submit(
            lambda db, batch=batch: writing.append(db, batch, time.time()), atomic=True
        )
    await store.aclose()


def visit(page, screen):
    page.evaluate("screen => { location.hash = `#/${screen}` }", screen)
    page.wait_for_timeout(700)


def choose(page, row, text):
    page.locator(row, has_text=text).first.click()
    page.mouse.move(0, 0)
    page.wait_for_timeout(800)


def photograph(page, folder, name):
    for size, scheme in itertools.product(SIZES, ["light", "dark"]):
        page.set_viewport_size(SIZES[size])
        page.emulate_media(color_scheme=scheme)
        height = page.evaluate("document.documentElement.scrollHeight")
        page.set_viewport_size({**SIZES[size], "height": min(height, 1400)})
        page.screenshot(path=folder / f"{name}-{size}-{scheme}.png")
    page.set_viewport_size(LAPTOP)


def empty_screens(folder):
    with copy_of("console_demo") as home:
        links = console_demo.prepare(home)
        with serving(home), chromium() as browser:
            page = browser.new_page()
            page.goto(links.approver.split("#")[0])
            page.wait_for_timeout(700)
            photograph(page, folder, "empty-sign-in")
            page.goto(links.approver)
            page.get_by_text("Nothing is waiting").wait_for()
            for screen in LISTS:
                visit(page, screen)
                photograph(page, folder, f"empty-{screen}")


def busy_screens(page, folder):
    for tool in "Bash", "refund", "Edit":
        choose(page, ".request", tool)
        photograph(page, folder, f"busy-card-{tool}")
    press(page, "grant")
    choose(page, ".request", "refund")
    page.get_by_label("Comment").fill("Offer a replacement first.")
    press(page, "deny")
    page.wait_for_timeout(700)
    photograph(page, folder, "busy-card-denied")
    for screen in LISTS:
        if screen == "inbox":
            page.set_viewport_size(PHONE)
        visit(page, screen)
        if screen in ("rules", "plugins"):
            choose(page, "summary", "repo")
        photograph(page, folder, f"busy-{screen}")
    visit(page, "activity?tool=refund")
    choose(page, "a.columns", "refund")
    photograph(page, folder, "busy-conversation")
    choose(page, "a.columns", "refund")
    photograph(page, folder, "busy-event")


def readme_pictures(page):
    page.set_viewport_size({"width": 1200, "height": 760})
    choose(page, ".request", "Bash")
    page.screenshot(path=HERE / "console-inbox.png")
    page.emulate_media(color_scheme="dark")
    visit(page, "rules")
    page.screenshot(path=HERE / "console-rules.png")


def main(folder):
    week = list(busy_week(rehearse()))
    with copy_of("console_demo") as home:
        links = console_demo.prepare(home)
        asyncio.run(store_history(home, week))
        with serving(home) as broker:
            asyncio.run(play(broker.address, 1))
            with chromium() as browser:
                page = browser.new_page(viewport=LAPTOP)
                page.on("pageerror", lambda error: print(error.stack, file=sys.stderr))
                page.goto(links.approver)
                if folder:
                    busy_screens(page, folder)
                else:
                    readme_pictures(page)
    if folder:
        empty_screens(folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else None)
