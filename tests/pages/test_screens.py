"""Activity, Rules and Plugins, and what holds for every screen."""

from urllib.parse import parse_qs

from browser import PHONE, expect
from rig import wait_until

# Lists each control with no name, and each text whose contrast is below WCAG's 4.5 to 1.
AUDIT = """() => {
    const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
    const luminance = (colours) => {
        for (const colour of colours) { canvas.fillStyle = colour; canvas.fillRect(0, 0, 1, 1); }
        const linear = (v) => v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4;
        const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((v) => linear(v / 255));
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    const behind = (element) => element
        ? [...behind(element.parentElement), getComputedStyle(element).backgroundColor] : [];
    const faults = [];
    for (const element of document.body.querySelectorAll("*")) {
        if (!element.checkVisibility()) continue;
        const named = element.ariaLabel || element.labels?.length || element.innerText;
        if (element.matches("a, button, input, select, textarea") && !named) {
            faults.push(`no name: ${element.outerHTML}`);
        }
        if (![...element.childNodes].some((node) => node.data?.trim())) continue;
        const back = luminance(behind(element));
        const front = luminance([...behind(element), getComputedStyle(element).color]);
        if (Math.max(back / front, front / back) < 4.5) faults.push(`faint: ${element.outerHTML}`);
    }
    if (document.documentElement.scrollWidth > innerWidth) faults.push("it scrolls sideways");
    return faults;
}"""


def test_a_row_leads_to_its_conversation_and_then_to_its_waterfall(page, console, visit):
    visit(f"activity?conversation={console.conversation}")
    expect(page.get_by_text("Nothing matches")).to_be_visible()
    console.emit("ls", command="look around")
    console.emit("wipe", command="everything")
    expect(page.locator("a.columns")).to_have_count(2)

    page.get_by_label("Outcome").select_option("block")
    expect(page.locator("a.columns")).to_have_count(1)
    assert parse_qs(page.url.partition("?")[2])["outcome"] == ["block"]
    page.reload()
    expect(page.get_by_label("Outcome")).to_have_value("block")

    page.locator("a.columns").click()
    expect(page.locator(".facts")).to_contain_text("looked")
    page.locator(".timeline [aria-current]").click()
    expect(page.get_by_role("region", name="Waterfall")).to_contain_text("no wiping")


def test_new_rows_wait_while_the_pointer_is_on_the_table(page, console, visit):
    console.emit("ls", command="first")
    visit(f"activity?conversation={console.conversation}")
    rows = page.locator("a.columns")
    rows.hover()
    console.emit("wipe", command="second")
    news = page.get_by_role("button", name="1 new event")
    expect(news).to_be_visible()
    expect(rows).to_have_count(1)
    news.dispatch_event("click")  # Moving the pointer there would show them too.
    expect(rows).to_contain_text(["wipe", "ls"])


def test_an_asks_row_says_why_and_how_it_ended(page, console, visit):
    console.emit("refund", why="a large refund")
    visit(f"activity?conversation={console.conversation}")
    row = page.locator("a.columns")
    expect(row).to_contain_text("Askrefunda large refund")
    console.deny()
    expect(row).to_contain_text("Denied")
    page.reload()
    expect(row).to_contain_text("Denied")

    page.get_by_role("button", name="Filters").click()
    page.get_by_label("Until").fill("2020-01-31T09:00")
    expect(page.get_by_text("Nothing matches")).to_be_visible()
    page.reload()
    expect(page.get_by_label("Until", exact=True)).to_have_value("2020-01-31T09:00")


def test_a_bad_filter_is_named_and_can_be_cleared(page, console, visit):
    console.emit("ls")
    visit("activity?since=yesterdayish")
    expect(page.locator(".empty")).to_contain_text("since", ignore_case=True)
    page.get_by_role("link", name="Clear filters").click()
    expect(page.locator("a.columns").first).to_be_visible()


def test_a_rule_leads_to_the_events_that_it_stopped(page, console, visit):
    event_id = console.emit("wipe").event_id
    wait_until(lambda: event_id in str(console.read("decisions")))
    visit("rules")
    page.locator("summary", has_text="no-wipe").click()
    page.locator("details[open]").get_by_role("link", name="See these events").click()
    expect(page.locator("a.columns").first).to_contain_text("policy / no-wipe")


def test_an_admin_restarts_a_plugin(page, console, visit):
    before = console.read("status")["plugins"][0]["pids"]
    visit("plugins", "operator")
    expect(page.get_by_role("region", name="Chains")).to_contain_text("judge")
    page.locator("summary", has_text="policy").click()
    page.get_by_role("button", name="Restart").click()
    expect(page.get_by_role("status")).to_contain_text("has restarted")
    assert console.read("status")["plugins"][0]["pids"] != before


def test_each_screen_fits_a_phone_and_has_names_and_contrast(page, console, visit):
    page.set_viewport_size(PHONE)
    console.conversation += "-long" * 40
    event_id = console.emit("wipe", command="x" * 300).event_id
    asked = console.emit("Edit" * 30, old_string="a\u202e", new_string="b" + " " * 99, size=1)
    wait_until(lambda: event_id in str(console.read("decisions")))
    visit("grants")
    for screen, last_drawn in {
        f"inbox/{asked.approval_id}": ".choices",
        "inbox": ".request",
        "activity": "a.columns",
        f"event/{event_id}": ".waterfall",
        "rules": ".chart",
        "plugins": ".chain",
    }.items():
        page.goto(f"{console.url}/#/{screen}")
        page.locator(last_drawn).first.wait_for()
        for scheme in "light", "dark":
            page.emulate_media(color_scheme=scheme)
            assert page.evaluate(AUDIT) == [], (screen, scheme)
