"""What a card shows is the call, whole and inert."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from browser import PHONE, expect

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"


def call(page):
    return page.get_by_role("region", name="The call")


def run(page, module, body, argument):
    """Runs `body` on `module`. JSON carries the values, so that a lone surrogate survives."""
    source = f"""async (text) => {{
        const module = await import("/js/text/{module}.js");
        const value = JSON.parse(text);
        return JSON.stringify({body});
    }}"""
    return json.loads(page.evaluate(source, json.dumps(argument)))


def test_markup_stays_text_and_unseen_characters_are_marked_on_every_screen(page, console, visit):
    nasty = f"{MARKUP}\u202e\u200b"
    console.conversation = nasty
    blocked = console.emit("wipe", command=nasty, why=nasty)
    asked = console.emit(nasty, **{"command": f"ls\r\x1b[2K{nasty}", "why": nasty, nasty: 1})
    for screen, drawn in {
        f"inbox/{asked.approval_id}": "article",
        "activity": "a.columns",
        f"event/{blocked.event_id}": ".waterfall",
    }.items():
        visit(screen)
        expect(page.locator(drawn).first).to_contain_text(MARKUP)
        expect(page.locator("main img, main b")).to_have_count(0)
        assert not set(page.locator("body").text_content()) & set("\u202e\u200b\x1b\r")
    visit("inbox")
    expect(call(page)).to_contain_text(f"lsCRESC[2K{MARKUP}U+202EU+200B")
    expect(call(page)).to_contain_text("has invisible characters")


def test_padding_cannot_hide_the_end_of_a_command(page, console, visit):
    page.set_viewport_size(PHONE)
    for padding in (
        " " * 3000,
        "\n" * 50,
        "\u2800" * 900,
        "\u0301" * 80,
        "#\n" * 5000,
        ". " * 50_000,
    ):
        asked = console.emit(command=f"ls{padding}; THE END")
        visit(f"inbox/{asked.approval_id}")
        expect(page.get_by_role("article")).to_have_attribute("data-approval", asked.approval_id)
        expect(call(page)).to_contain_text("THE END")
        expect(call(page).locator(".mark, .fold").first).to_be_visible()
        assert call(page).bounding_box()["height"] < 1.5 * PHONE["height"]
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]


def test_a_folded_call_is_approved_only_when_it_is_opened_or_the_person_says_so(
    page, console, visit
):
    console.emit(command="#\n" * 100 + "THE MIDDLE\n" + "#\n" * 100)
    visit("inbox")
    approve = page.get_by_role("button", name="Approve once")
    expect(page.get_by_role("button", name="Deny")).to_be_enabled()
    expect(approve).to_be_disabled()
    page.get_by_label("Approve although").check()
    expect(approve).to_be_enabled()
    page.get_by_label("Approve although").uncheck()
    page.get_by_role("button", name="Show all").click()
    expect(call(page)).to_contain_text("THE MIDDLE")
    expect(approve).to_be_enabled()


def test_a_payload_of_nearly_16_mib_gives_a_small_page(page, console, visit):
    console.emit("write", content="START" + "x" * (16 * 2**20 - 1000) + "END")
    visit("inbox")
    expect(call(page)).to_contain_text("characters not shown")
    assert call(page).inner_text().endswith("END")
    assert len(page.locator("body").text_content()) < 10_000
    page.get_by_role("button", name="Deny").click()
    expect(page.get_by_role("status")).to_contain_text("Denied")


def test_the_last_of_thousands_of_parameters_is_shown(page, console, visit):
    console.emit(**{f"key{number}": 0 for number in range(3000)}, last="THE END")
    visit("inbox")
    expect(call(page)).to_contain_text("THE END")
    expect(call(page)).to_contain_text("characters not shown")


def test_an_edit_and_a_rewrite_are_diffs_and_numbers_are_exact(page, console, visit):
    edit = console.emit("Edit", old_string="keep\nold", new_string="keep\nnew", replace_all=True)
    visit(f"inbox/{edit.approval_id}")
    expect(call(page).locator(".line")).to_have_text(["keep", "- old", "+ new"])
    expect(call(page)).to_contain_text("replace_alltrue")

    edits = console.emit("edit_file", edits=[{"oldText": "a", "newText": "b"}] * 2)
    visit(f"inbox/{edits.approval_id}")
    expect(call(page).locator(".line")).to_have_text(["- a", "+ b"] * 2)

    refund = console.emit("refund", amount=900, account=12345678901234567891)
    visit(f"inbox/{refund.approval_id}")
    expect(call(page)).to_have_text("amount100account12345678901234567891")
    rewrite = page.get_by_role("region", name="The rewrite")
    expect(rewrite.locator(".line")).to_have_text(["- 900", "+ 100"])


@pytest.fixture
def modules(page, console):
    page.goto(console.url)
    return page


def test_json_is_read_without_changing_a_value(modules):
    words = st.text('"\\{}[],: \né\U0001f600a', max_size=5)
    values = st.recursive(
        st.none() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | words,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3),
    )

    @settings(max_examples=40)
    @given(st.dictionaries(words, values, max_size=4), st.sampled_from([None, 1]))
    def check(value, indent):
        body = "[[...module.members(value)], module.indented(value)]"
        members, indented = run(modules, "json", body, json.dumps(value, indent=indent))
        assert [(key, json.loads(text)) for key, text in members] == list(value.items())
        assert indented == json.dumps(value, indent=2, ensure_ascii=False)

    check()


def test_a_diff_holds_both_texts_whole(modules):
    texts = st.lists(st.sampled_from(["a", "b", "", "+ a", "- b"]), max_size=8).map("\n".join)

    @settings(max_examples=40)
    @given(texts, texts)
    def check(before, after):
        lines = run(modules, "diff", "module.diff(...value)", [before, after]).split("\n")
        assert "\n".join(line[2:] for line in lines if line[:1] != "+") == before
        assert "\n".join(line[2:] for line in lines if line[:1] != "-") == after

    check()


def test_each_unseen_character_is_marked_and_no_script_is(modules):
    unseen = "\0\x7f\x85\xa0\xad\u034f\u061c\u115f\u180e\u2028\u2060\u2066\u3164\ufe0f\ufeff\ud800"
    unseen += "\U000e0041"
    seen = "é中文שלוםمرحبا😀\t\n        indented"
    parts = run(modules, "segments", "module.segments(value)", seen + unseen + seen)
    assert "".join(part["text"] for part in parts) == seen + unseen + seen
    marked = [part["text"] for part in parts if part["kind"] in ("invisible", "padding")]
    assert marked == list(unseen)
