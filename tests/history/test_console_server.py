"""The console's server and HistoryService, on real brokers."""

import contextlib
import json
import socket
import sqlite3
import ssl

import grpc
import pytest
import trustme

from console_api import Api
from hookgate import Credentials
from hookgate.v1 import history_pb2, history_pb2_grpc
from hookgate_broker.config.load import from_tables
from hookgate_broker.config.passphrases import hash_passphrase
from hookgate_broker.errors import ConfigError
from rig import free_port, tool_call, wait_until

PASSPHRASE = "correct horse battery"
TOKENS = {role: f"{role}-token-0123456789" for role in ("approver", "admin", "host")}
POLICY = """
@plugin.guard("before_tool_call")
def judge(event):
    if event.tool_name == "Read":
        event.add_label("private")
    if event.tool_name == "echo":
        print(event.parameters["text"])
    if event.tool_name == "deploy":
        return ask("it goes live", rule="deploy")
    if "push" in (event.command or ""):
        return ask("it cannot be undone", rule="push")
    if "rm " in (event.command or ""):
        return block(f"not {event.command}", rule="rm")
"""


def config(rig, port, more=""):
    rig.plugin("policy", POLICY)
    text = f'{more}\nconsole.listen = "127.0.0.1:{port}"\nplugins.policy.script = "policy.py"\n'
    text += "broker.timeout = 60\nbroker.event_timeout = 60\nstore.timeout = 30\n"
    for role, token in TOKENS.items():
        rig.write(f"{role}.token", token)
        text += f'{role}s.the_{role}.token_file = "{role}.token"\n'
    return text


def host(rig, address=None):
    return rig.client(address, credentials=Credentials(token=TOKENS["host"]), timeout=60)


def as_admin(rig, *arguments):
    return rig.cli(*arguments, env={"HOOKGATE_TOKEN": TOKENS["admin"]})


@pytest.fixture(scope="module")
def stranger(shared_rig):
    port = free_port()
    hashed = hash_passphrase(PASSPHRASE)
    people = "".join(f"approvers.{name}.passphrase_hash = '{hashed}'\n" for name in ("dana", "eve"))
    shared_rig.serve(config(shared_rig, port, people))
    return Api(port)


@pytest.fixture(scope="module")
def dana(stranger):
    return stranger.log_in(name="dana", passphrase=PASSPHRASE)


@pytest.fixture(scope="module")
def emit(shared_rig, stranger):
    gate = host(shared_rig)
    return lambda payload, **options: gate.emit("before_tool_call", payload, **options)


def row_of(api, decision):
    wait_until(lambda: api.get(f"/api/decision?event_id={decision.event_id}").status == 200)
    return api.read(f"decision?event_id={decision.event_id}")


READS = [
    "session",
    "decisions",
    "conversation",
    "choices",
    "rules",
    "status",
    "approvals",
    "grants",
    "live",
]
# A request, and what an approver and an admin get. 404 shows that it was let in.
PAGES = [
    *(("GET", f"/api/{name}", None, 200, 200) for name in READS),
    ("GET", "/api/decision?event_id=x", None, 404, 404),
    ("GET", "/api/approval?id=x", None, 404, 404),
    ("POST", "/api/answer", {"id": "x", "digest": "x", "choice": "deny"}, 404, 403),
    ("POST", "/api/revoke", {"id": "x"}, 404, 403),
    ("POST", "/api/plugin", {"id": "x", "action": "restart"}, 403, 404),
    ("POST", "/api/logout", {}, 200, 200),
]


@pytest.mark.parametrize(("method", "path", "body", "approver", "admin"), PAGES)
def test_each_role_against_each_page(stranger, method, path, body, approver, admin):
    callers = {
        "nobody": stranger,
        "a host": Api(stranger.port, TOKENS["host"]),
        "a token in place of a login": Api(stranger.port, TOKENS["admin"]),
        "approver": stranger.log_in(token=TOKENS["approver"]),
        "admin": stranger.log_in(token=TOKENS["admin"]),
    }
    statuses = [api.call(method, path, body).status for api in callers.values()]
    assert statuses == [401, 401, 401, approver, admin]
    if method == "POST":
        assert callers["admin"].get(path).status == 405


@pytest.mark.parametrize(
    "method",
    list(history_pb2.DESCRIPTOR.services_by_name["HistoryService"].methods),
    ids=lambda m: m.name,
)
def test_each_role_against_each_method(shared_rig, stranger, method):
    def status(token):
        with grpc.insecure_channel(shared_rig.address) as channel:
            call = getattr(history_pb2_grpc.HistoryServiceStub(channel), method.name)
            request = getattr(history_pb2, method.input_type.name)()
            metadata = [("authorization", f"Bearer {token}")] if token else []
            try:
                response = call(request, metadata=metadata, timeout=60)
                if method.name == "WatchHistory":
                    next(response)
            except grpc.RpcError as error:
                return error.code().name
            return "OK"

    let_in = "NOT_FOUND" if method.name == "GetDecision" else "OK"
    assert {role: status(TOKENS.get(role)) for role in ("nobody", *TOKENS)} == {
        "nobody": "UNAUTHENTICATED",
        "host": "PERMISSION_DENIED",
        "approver": let_in,
        "admin": let_in,
    }


def test_a_login_needs_the_right_secret_and_has_few_attempts(stranger, dana):
    """It locks the hash that dana and eve share, so dana has to log in first."""
    assert stranger.read("login") == {"passphrase": True, "token": True}
    assert stranger.post("/api/login", {"token": TOKENS["host"]}).status == 403
    assert stranger.post("/api/login", {}).status == 400
    guess = {"name": "eve", "passphrase": "a wrong guess"}
    assert stranger.post("/api/login", guess).status == 401
    assert any(stranger.post("/api/login", guess).status == 429 for _ in range(20))


@pytest.mark.parametrize("used", ["session", "read_only"])
def test_a_login_ends_with_logging_out(stranger, used):
    tokens = stranger.post("/api/login", {"token": TOKENS["approver"]}).body
    Api(stranger.port, tokens[used]).post("/api/logout", {})
    for kind in "session", "read_only":
        assert Api(stranger.port, tokens[kind]).get("/api/session").status == 401


@pytest.mark.parametrize("role", ["approver", "admin"])
def test_the_token_that_a_browser_may_save_changes_nothing(stranger, role):
    tokens = stranger.post("/api/login", {"token": TOKENS[role]}).body
    saved = Api(stranger.port, tokens["read_only"])
    assert saved.read("session")["read_only"] is True
    assert tokens["session"] not in str(saved.read("session"))
    for method, path, body, *_ in PAGES:
        if method == "POST" and path != "/api/logout":
            assert saved.post(path, body).status in (401, 403), path


def test_a_running_plugins_output_is_shown_without_credentials(dana, emit):
    token = "ghp_" + "wWPw5k4aXcaT4fNP0UcnZwJUVFk6LO0pINUx"
    emit(tool_call("echo", text=f"using {token}"))
    wait_until(lambda: "using" in str(dana.read("status")))
    assert dana.read("status")["plugins"][0]["output"][-1] == "using [masked]"


def test_an_answer_to_a_hosts_own_prompt_counts_for_its_rule(shared_rig, dana, emit):
    asked = emit(tool_call("deploy"))
    host(shared_rig).report_answer(asked, approved=False)
    wait_until(lambda: row_of(dana, asked)["ending"] == "denied")
    [figures] = [rule for rule in dana.read("rules")["rules"] if rule["rule"] == "deploy"]
    assert figures["denied"] == 1


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:PORT", "Origin": "http://localhost:PORT"}, 200),
        ({"Origin": "http://127.0.0.1:PORT", "Sec-Fetch-Site": "same-origin"}, 200),
        ({"Host": "other.test:PORT"}, 421),
        ({"Host": "127.0.0.1:PORT.other.test"}, 421),
        ({"Host": "127.0.0.1"}, 421),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 403),
    ],
)
@pytest.mark.parametrize("path", ["/api/decisions", "/api/live", "/api/login"])
def test_a_request_must_come_from_the_consoles_own_page(dana, path, headers, status):
    headers = {name: value.replace("PORT", str(dana.port)) for name, value in headers.items()}
    answer = dana.get(path, headers)
    assert answer.status == status
    assert "frame-ancestors 'none'" in answer.headers["Content-Security-Policy"]
    assert not [name for name in answer.headers if name.startswith(("Set-Cookie", "Access-"))]


def test_a_link_from_another_site_opens_the_page_and_only_its_files_are_served(stranger):
    page = stranger.get("/", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"})
    assert (page.status, page.headers.get_content_type()) == (200, "text/html")
    assert stranger.get("/../api.py").status == 404


@pytest.mark.parametrize(
    ("query", "field"),
    [
        ("decisions?since=yesterday", "since"),
        ("decisions?since=1d&until=2d", "until"),
        ("decisions?outcome=blocked", "outcome"),
        ("decisions?limit=99999999999", "limit"),
        ("decisions?before=-1", "before"),
        ("decisions?shadow=1", "shadow"),
        ("decisions?tol=Bash", "tol"),
        ("decisions?tool=a&tool=b", "tool"),
        ("decisions?text=" + "x" * 501, "text"),
        ("rules?since=9999-01-01", "since"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_filter_is_named(dana, query, field):
    answer = dana.get(f"/api/{query}")
    assert (answer.status, answer.body["field"]) == (400, field)
    assert answer.body["error"].startswith(f"{field}: ")


@pytest.mark.parametrize("query", ["text=%00%ff", "since=0001-01-01", "until=9999-12-31", "tool="])
def test_an_odd_filter_is_only_a_filter(dana, query):
    assert dana.get(f"/api/decisions?{query}").status == 200


def test_a_bad_form_gets_a_clear_answer(dana):
    assert dana.post("/api/answer", b"{").status == 400
    assert "`digest`" in dana.post("/api/answer", {"id": "x", "choice": "deny"}).body["error"]
    assert dana.post("/api/revoke", {"id": "x"}, {"Content-Type": "text/plain"}).status == 400
    assert dana.post("/api/login", {"token": "x" * 70_000}).body["code"] == "too_large"


def test_a_call_is_shown_with_what_led_up_to_it_and_answered_once(shared_rig, dana, emit):
    token = "ghp_" + "wWPw5k4aXcaT4fNP0UcnZwJUVFk6LO0pINUx"
    emit(tool_call("Read", "story", file_path="customers.csv"))
    blocked = emit(tool_call("Bash", "story", command=f"rm {token}") | {"context": {"host": "ci"}})
    row = row_of(dana, blocked)
    assert (row["summary"], row["reason"]) == ("rm [masked]", "not rm [masked]")
    assert (row["outcome"], row["caller"], row["host"]) == ("block", "the_host", "ci")
    assert (row["trace"][0]["result"], row["trace"][0]["rule"]) == ("block", "rm")
    assert not any(token.encode() in file.read_bytes() for file in shared_rig.dir.glob("*.db*"))
    assert dana.read("conversation?caller=the_host&conversation=story") == {"labels": ["private"]}

    push = tool_call("Bash", "story", command="git push", number=2**63 + 1)
    asked = emit(push, wait=0)
    row_of(dana, asked)
    card = dana.read(f"approval?id={asked.approval_id}")
    assert json.loads(card["payload"]) == push
    assert [each["summary"] for each in card["led_up_to"]] == ["rm [masked]", "customers.csv"]
    assert (card["approval"]["state"], card["approval"]["can_answer"]) == ("open", True)

    form = {"id": asked.approval_id, "digest": card["approval"]["digest"], "choice": "grant"}
    assert dana.post("/api/answer", form | {"digest": "other"}).body["code"] == "stale"
    assert dana.post("/api/answer", form).body["approval"]["state"] == "approved"
    assert dana.post("/api/answer", form).body["code"] == "stale"
    assert row_of(dana, emit(push))["approved_by"] == "dana"
    [grant] = dana.read("grants")["grants"]
    assert dana.post("/api/revoke", {"id": grant["id"]}).status == 200
    assert dana.read("grants") == {"grants": []}

    printed = json.loads(as_admin(shared_rig, "report", "--json").stdout)
    [figures] = [rule for rule in printed["rules"] if rule["rule"] == "push"]
    assert figures["approved"] == 1
    assert [r["blocks"] for r in printed["rules"]] == [
        r["blocks"] for r in dana.read("rules")["rules"]
    ]
    assert "1 of 1" in as_admin(shared_rig, "report").stdout
    refused = as_admin(shared_rig, "report", "--since", "soon")
    assert (refused.returncode, "such as 30m" in refused.stderr) == (2, True)


def test_a_payload_of_16_mib_is_shown_whole(dana, emit):
    call = tool_call("Bash", "large", command="git push " + "x " * ((8 << 20) - 100))
    asked = emit(call, wait=0)
    assert json.loads(dana.read(f"approval?id={asked.approval_id}")["payload"]) == call
    assert len(row_of(dana, asked)["summary"]) == 200
    assert len(json.dumps(dana.read("approvals"))) < 10_000


def test_a_locked_store_fails_no_decision_and_loses_none(shared_rig, dana, emit):
    with contextlib.closing(sqlite3.connect(shared_rig.dir / "hookgate.db", timeout=60)) as other:
        other.execute("BEGIN IMMEDIATE")
        decisions = [emit(tool_call("Bash", "locked", command="ls")) for _ in range(20)]
        assert all(decision.proceed for decision in decisions)
        assert dana.read("decisions?conversation=locked")["decisions"] == []
    row_of(dana, decisions[-1])
    assert len(dana.read("decisions?conversation=locked")["decisions"]) == 20


def test_a_taken_port_a_first_login_and_a_login_that_a_reload_removes(rig):
    port = free_port()
    rig.write("bot.token", TOKENS["approver"])
    text = f'console.listen = "127.0.0.1:{port}"\n'
    with socket.create_server(("127.0.0.1", port)):
        rig.serve(text)
        assert rig.client().emit("before_tool_call", tool_call()).proceed
        taken = rig.cli("console")
        assert (taken.returncode, taken.stdout, "already in use" in taken.stderr) == (1, "", True)
        assert "the console is not running" in rig.cli("status").stdout
    opened = wait_until(lambda: (result := rig.cli("console")).returncode == 0 and result)
    assert opened.stdout == f"http://127.0.0.1:{port}\n"
    assert "hookgate approver add" in opened.stderr

    def reload(more):
        rig.write("hookgate.toml", text + more)
        assert rig.cli("reload").returncode == 0

    with_bot = 'approvers.bot.token_file = "bot.token"\n'
    reload(with_bot)
    api = Api(port).log_in(token=TOKENS["approver"])
    with api.open("GET", "/api/live") as stream:
        reload("")
        stream.read()  # It ends.
    reload(with_bot)
    assert api.get("/api/decisions").status == 401


def test_two_brokers_on_one_database_show_the_same_at_once(rig, postgres):
    store = f'store.url = "{postgres.new_database()}"'
    ports = free_port(), free_port()
    other = f"unix:{rig.dir}/other.sock"
    rig.write("other.toml", config(rig, ports[1], store))
    rig.serve(None, "--config", "other.toml", "--listen", other, wait=None)
    rig.serve(config(rig, ports[0], store))
    rig.brokers[0].wait_for(" ready\n")
    here, there = (Api(port).log_in(token=TOKENS["approver"]) for port in ports)
    with there.open("GET", "/api/live") as stream:
        stream.readline()
        asked = host(rig).emit("before_tool_call", tool_call("Bash", command="git push"), wait=0)
        seen = {}
        while not (seen.get("activity") and seen.get("inbox")):
            changed = json.loads(stream.readline())["changed"]
            if "activity" in changed:
                seen["activity"] = there.read("decisions")["decisions"]
            if "inbox" in changed:
                seen["inbox"] = there.read("approvals")["approvals"]
    assert seen["activity"] == here.read("decisions")["decisions"]
    assert seen["inbox"][0]["id"] == seen["activity"][0]["approval_id"] == asked.approval_id


@pytest.mark.parametrize(
    ("tables", "problem"),
    [
        ({"console": {"listen": "0.0.0.0:7440"}}, r"needs a \[tls\] table"),
        ({"console": {"listen": "unix:/tmp/x"}}, "write HOST:PORT"),
        ({"console": {"url": "http://gate.test"}}, "console.url"),
        ({"console": {"url": "https://gate.test/hookgate"}}, "no path"),
        ({"console": {"listen": "[::]:1"}, "tls": {"cert_file": "a", "key_file": "a"}}, "url"),
    ],
)
def test_a_console_that_would_be_unsafe_or_unreachable_is_refused(tables, problem):
    with pytest.raises(ConfigError, match=problem):
        from_tables(tables)


def test_an_https_address_is_served_with_the_latest_certificate(rig):
    def new_certificate():
        authority = trustme.CA()
        pem = authority.issue_cert("localhost").private_key_and_cert_chain_pem
        pem.write_to_path(rig.dir / "broker.pem")
        return ssl.create_default_context(cadata=authority.cert_pem.bytes().decode())

    port = free_port()
    first = new_certificate()
    rig.serve(
        f'console = {{ listen = "127.0.0.1:{port}", url = "https://localhost:{port}" }}\n'
        'tls = { cert_file = "broker.pem", key_file = "broker.pem" }\n'
    )
    assert Api(port, tls=first).get("/api/login", {"Origin": f"https://localhost:{port}"}).body
    assert Api(port, tls=new_certificate()).get("/api/login").status == 200
