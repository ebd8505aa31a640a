import json
import os
import re
import signal
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from operations.policy import config
from rig import ROOT, free_port, require, tool_call, wait_until

ALERTS = ROOT / "deploy/alerts.yml"

_open = urllib.request.build_opener(urllib.request.ProxyHandler({})).open


def get(port, path):
    try:
        with _open(f"http://127.0.0.1:{port}{path}", timeout=30) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, ""
    except urllib.error.URLError:
        return None, ""


def scrape(port):
    return {
        (sample.name.removeprefix("hookgate_"), *filter(None, sample.labels.values())): sample.value
        for family in text_string_to_metric_families(get(port, "/metrics")[1])
        for sample in family.samples
    }


def serve(rig, extra="", **options):
    port = free_port()
    text = config(rig, broker=f'http = "127.0.0.1:{port}"', shadow=True)
    rig.serve(text + extra, **options)
    return port


def test_metrics_count_what_happened_and_events_add_no_series(rig):
    rig.plugin("watcher", 'plugin.observe("before_tool_call", match=["crash"])(lambda e, d: 1 / 0)')
    port, gate = serve(rig, '[plugins.watcher]\nscript = "watcher.py"'), rig.client()
    before = scrape(port)
    for payload in tool_call("risky", "c1"), tool_call("crash"), tool_call("x", "c2", block="no"):
        gate.emit("before_tool_call", payload)
    gate.emit("before_tool_call", tool_call(hold=True))
    expected = {
        ("decisions_total", "before_tool_call", "pass"): 2,
        ("decisions_total", "before_tool_call", "block"): 1,
        ("decisions_total", "error", "before_tool_call", "block"): 1,
        ("event_seconds_count",): 4,
        ("plugin_call_seconds_count", "gate"): 4,
        ("plugin_failures_total", "error", "gate"): 1,
        ("plugin_calls_total", "trial", "block"): 1,
        ("plugin_shadow", "trial"): 1,
        ("queue_calls", "trial", "observing"): 1,
        ("observer_drops_total", "watcher"): 1,
        ("decision_log_failing",): 0,
    }
    wait_until(lambda: expected.items() <= scrape(port).items())
    (rig.dir / "decisions.jsonl").unlink()
    (rig.dir / "decisions.jsonl").mkdir()
    gate.emit("before_tool_call", tool_call())
    os.kill(rig.status("gate")["pids"][0], signal.SIGKILL)
    wait_until(lambda: scrape(port)["plugin_restarts_total", "gate"] == 1)
    after = scrape(port)
    assert after["decision_log_failing",] == 1
    assert after.keys() == before.keys()
    exposed = {name for name, *_ in after}
    assert set(re.findall(r"hookgate_(\w+)", ALERTS.read_text())) <= exposed
    manual = (ROOT / "docs/operations.md").read_text()
    own = {re.sub("_(bucket|count|sum)$", "", name) for name in exposed if "process_" not in name}
    assert set(re.findall(r"\| `hookgate_(\w+)`", manual)) == own


def test_a_broker_is_healthy_at_once_and_ready_with_its_required_plugins(rig):
    port = serve(rig, "[plugins.service]", wait="'gate' connected")
    assert [get(port, path)[0] for path in ("/healthz", "/readyz", "/")] == [200, 503, 404]
    rig.service(rig.plugin("service", 'plugin.on("session_end")(lambda event: None)'))
    assert get(port, "/readyz") == (200, "ready\n")


def test_promtool_accepts_the_alert_rules_and_each_has_a_test(rig):
    promtool, cases = require("promtool"), Path(__file__).parent / "data/alerts_test.yml"
    for arguments in ("check", "rules", ALERTS), ("test", "rules", cases):
        result = rig.run(promtool, *arguments)
        assert result.returncode == 0, result.stdout + result.stderr
    tested = re.findall(r"alertname: (\w+)", cases.read_text())
    assert set(re.findall(r"alert: (\w+)", ALERTS.read_text())) == set(tested)


def test_a_real_prometheus_scrapes_the_broker_and_raises_an_alert(rig):
    prometheus, promtool = require("prometheus"), require("promtool")
    port, web = serve(rig), free_port()
    settings = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(ALERTS)],
        "scrape_configs": [
            {"job_name": "hookgate", "static_configs": [{"targets": [f"127.0.0.1:{port}"]}]}
        ],
    }
    rig.write("prometheus.yml", json.dumps(settings))
    flags = "--config.file=prometheus.yml", "--storage.tsdb.path=tsdb"
    rig.start(prometheus, *flags, f"--web.listen-address=127.0.0.1:{web}")

    def query(expression):
        status, body = get(web, f"/api/v1/query?query={urllib.parse.quote(expression)}")
        return json.loads(body)["data"]["result"] if status == 200 else []

    rig.client().emit("before_tool_call", tool_call(block="no"))
    (rig.dir / "decisions.jsonl").unlink()
    (rig.dir / "decisions.jsonl").mkdir()
    rig.client().emit("before_tool_call", tool_call())
    lint = rig.run(promtool, "check", "metrics", input=get(port, "/metrics")[1])
    assert lint.returncode == 0, lint.stderr
    wait_until(lambda: query('ALERTS{alertname="HookgateDecisionLogFailing"}'), 60)
    [blocks] = query('sum(hookgate_decisions_total{outcome="block",failure=""})')
    assert blocks["value"][1] == "1"
    assert query('histogram_quantile(0.5, hookgate_plugin_call_seconds_bucket{plugin="gate"}) > 0')
