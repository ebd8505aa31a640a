"""Answering requests, while other requests come and go."""

from browser import APPROVER, PHONE, expect, press


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def test_a_request_appears_live_and_an_approved_call_runs_once(page, console, visit):
    visit("inbox")
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    console.emit(command="git push --force")
    expect(page.get_by_role("region", name="The call")).to_contain_text("git push --force")
    expect(page).to_have_title("(1) Inbox · hookgate")

    with page.expect_request("**/api/answer") as sent:
        [shown] = console.read("approvals")["approvals"]
        press(page, "approve")
    assert sent.value.post_data_json["digest"] == shown["digest"]
    expect(page.get_by_role("status")).to_contain_text(f"{APPROVER} approved once")
    assert console.emit(command="git push --force").approved_by == APPROVER
    assert console.emit(command="git push --force").outcome == "ask"


def test_keys_move_and_deny_with_a_comment_but_one_key_never_approves(page, console, visit):
    console.emit(command="first")
    console.emit(command="second")
    visit("inbox")
    expect(button(page, "Approve once")).to_be_enabled()
    page.keyboard.press("a")
    expect(button(page, "Approve once")).to_be_focused()
    page.keyboard.press("j")
    expect(page.get_by_role("region", name="The call")).to_contain_text("second")
    expect(button(page, "Deny")).to_be_enabled()
    page.keyboard.press("d")
    page.keyboard.type("ask a jedi")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("status")).to_contain_text("Denied")
    expect(button(page, "Next request")).to_be_focused()
    assert "ask a jedi" in console.emit(command="second").reason
    assert console.emit(command="first").approval_state == "open"


def test_news_moves_no_row_replaces_no_card_and_keeps_the_comment(page, console, visit):
    first, second, third = (console.emit(command=name).approval_id for name in ("1", "2", "3"))
    visit(f"inbox/{second}")
    page.get_by_label("Comment").fill("half a thou")
    watched = [page.locator(f"a[href$='{third}']"), button(page, "Approve once")]
    places = [each.bounding_box() for each in watched]

    console.deny(first)
    console.emit(command="4")
    expect(page.locator(".request")).to_have_count(4)
    expect(page.locator(".request.ended")).to_have_count(1)
    assert [each.bounding_box() for each in watched] == places
    expect(page.get_by_label("Comment")).to_be_focused()

    console.deny(second)
    expect(page.get_by_role("status")).to_contain_text("bot denied")
    expect(page.get_by_role("article")).to_have_attribute("data-approval", second)
    expect(button(page, "Approve once")).to_have_count(0)
    expect(page.get_by_label("Your comment, which was not sent")).to_have_value("half a thou")
    assert watched[0].bounding_box() == places[0]


def test_another_approvers_answer_does_not_move_the_buttons(page, console, visit):
    page.set_viewport_size(PHONE)
    visit(f"inbox/{console.emit('hire').approval_id}")
    place = button(page, "Deny").bounding_box()
    [shown] = console.read("approvals")["approvals"]
    answer = {"id": shown["id"], "digest": shown["digest"], "choice": "approve"}
    console.signed_in("bot").post("/api/answer", answer)
    expect(page.get_by_role("status")).to_contain_text("still needs another approver")
    assert button(page, "Deny").bounding_box() == place
    press(page, "approve")
    expect(page.get_by_role("status")).to_contain_text("It runs once")


def test_a_new_card_cannot_be_answered_at_the_moment_it_appears(page, console, visit):
    visit("inbox")
    page.evaluate("""() => new MutationObserver(() => {
        for (const button of document.querySelectorAll(".choices button:not([data-tried])")) {
            button.dataset.tried = "yes";
            button.click();
        }
    }).observe(document.body, { childList: true, subtree: true })""")
    console.emit(command="sudden")
    expect(page.locator("[data-tried]:enabled")).to_have_count(3)
    assert console.emit(command="sudden").approval_state == "open"
    page.goto("about:blank")  # The observer must not click in later tests.


def test_an_answer_that_comes_too_late_says_so(page, console, visit):
    console.emit(command="late")
    visit("inbox")
    page.route("**/api/answer", lambda route: (console.deny(), route.continue_()))
    press(page, "approve")
    expect(page.get_by_text("Your answer was not taken")).to_be_visible()
    expect(page.get_by_role("status")).to_contain_text("bot denied")


def test_a_grant_is_listed_and_can_be_revoked_on_a_phone(page, console, visit):
    page.set_viewport_size(PHONE)
    console.emit(command="one")
    visit("inbox")
    page.locator(".request").click()
    press(page, "grant")
    button(page, "Done").click()
    assert console.emit(command="another").proceed
    page.get_by_role("link", name="Grants").click()
    button(page, f"Revoke look in {console.conversation}").click()
    expect(page.get_by_text("Ended")).to_be_visible()
    assert console.emit(command="another").outcome == "ask"


def test_a_grant_that_is_given_again_can_be_revoked_again(page, console, visit):
    visit("grants")
    revoke = button(page, f"Revoke look in {console.conversation}")
    for _ in range(2):
        console.emit(command="one")
        [approval] = console.read("approvals")["approvals"]
        answer = {"id": approval["id"], "digest": approval["digest"], "choice": "grant"}
        assert console.signed_in("bot").post("/api/answer", answer).status == 200
        assert console.emit(command="one").proceed
        revoke.click()
        expect(revoke).to_have_count(0)


def test_only_those_who_may_answer_get_the_buttons(page, console, visit):
    console.emit("pay", amount=5)
    for who, words in (APPROVER, "names other approvers"), ("operator", "Only an approver"):
        visit("inbox", who)
        expect(page.get_by_role("article")).to_contain_text(words)
        expect(page.get_by_role("article").get_by_role("button")).to_have_count(0)


def test_a_link_to_an_unknown_request_says_what_to_do(page, visit):
    visit("inbox/nothing")
    expect(page.get_by_text("There is no such request")).to_be_visible()
