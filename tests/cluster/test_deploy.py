"""The files in deploy/, as far as they can be checked without a container engine."""

import json
import re
import shutil
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from cluster.fleet import get
from hookgate import Credentials
from rig import ROOT, free_port, require, tool_call, wait_until

DEPLOY = ROOT / "deploy"
EXAMPLES = ROOT / "example_plugins/python"
CONFIGS = sorted(str(path.parent.relative_to(DEPLOY)) for path in DEPLOY.rglob("hookgate.toml"))


def output(rig, *argv):
    result = rig.run(*argv)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def install(rig, name):
    """Copies a deployment to the rig's directory, and makes its secrets."""
    require("openssl")
    ignore = shutil.ignore_patterns("secrets")
    shutil.copytree(DEPLOY / name, rig.dir, dirs_exist_ok=True, ignore=ignore)
    output(rig, DEPLOY / "make-secrets.sh", "secrets", "hookgate")


@pytest.mark.parametrize("name", CONFIGS)
def test_each_config_passes_check_and_guards_tool_calls(rig, name):
    install(rig, name)
    shutil.copy(EXAMPLES / "block_commands.py", rig.dir)
    config = (rig.dir / "hookgate.toml").read_text().replace("/opt/plugins/", "")
    config = re.sub(r'"sqlite:/[\w/]+/', '"sqlite:', config)
    rig.write("secrets/store.url", "sqlite:hookgate.db")  # Its own names a host of the deployment.
    rig.write("hookgate.toml", config)
    checked = rig.cli("check")
    assert (checked.returncode, checked.stderr) == (0, "")

    address, http = f"127.0.0.1:{free_port()}", f"127.0.0.1:{free_port()}"
    rig.serve(re.sub(r"[\d.]+:9090", http, config), "--listen", address, wait="listening on")
    ca_file = str(rig.dir / "secrets/ca.pem") * ("[tls]" in config)
    rig.env |= {"HOOKGATE_ADDRESS": address, "HOOKGATE_CA_FILE": ca_file}
    if "script =" not in config:
        rig.service("block_commands.py", {"HOOKGATE_TOKEN_FILE": "secrets/block_commands.token"})
    wait_until(lambda: get(http, "/readyz")[0] == 200)
    credentials = Credentials(token_file=rig.dir / "secrets/agent.token", ca_file=ca_file)
    client = rig.client(address, credentials=credentials)
    decisions = [client.emit("before_tool_call", tool_call(command=c)) for c in ("ls", "sudo ls")]
    assert [(d.outcome, d.failure) for d in decisions] == [("pass", None), ("block", None)]


def test_secrets_are_private_and_never_overwritten(rig):
    install(rig, "systemd")
    assert (rig.dir / "secrets").stat().st_mode & 0o077 == 0
    before = (rig.dir / "secrets/agent.token").read_text()
    assert "exists already" in rig.run(DEPLOY / "make-secrets.sh", "secrets", "hookgate").stderr
    assert (rig.dir / "secrets/agent.token").read_text() == before


def test_the_dockerfile_passes_hadolint_and_copies_what_exists(rig):
    output(rig, require("hadolint"), DEPLOY / "Dockerfile")
    copies = re.findall(r"^COPY (?!--from)(.*) \S+$", (DEPLOY / "Dockerfile").read_text(), re.M)
    assert all((ROOT / source).exists() for source in " ".join(copies).split())


def test_the_compose_file_is_valid_and_mounts_what_the_config_reads(rig):
    install(rig, "compose")
    project = json.loads(output(rig, require("docker-compose"), "config", "--format", "json"))
    assert all(Path(secret["file"]).is_file() for secret in project["secrets"].values())
    needed = re.findall(r'"(secrets/.*)"', (rig.dir / "hookgate.toml").read_text())
    for broker in ("broker-a", "broker-b"):
        mounted = {secret["target"] for secret in project["services"][broker]["secrets"]}
        assert mounted == {f"/etc/hookgate/{name}" for name in needed}
    url = urlsplit((rig.dir / "secrets/store.url").read_text().strip())
    assert url.username == project["services"][url.hostname]["environment"]["POSTGRES_USER"]
    assert url.password == (rig.dir / "secrets/store.password").read_text().strip()


def test_the_systemd_unit_verifies(rig):
    unit = (DEPLOY / "systemd/hookgate.service").read_text()
    path = rig.write("hookgate.service", unit.replace("/opt/hookgate", sys.prefix))
    result = rig.run(require("systemd-analyze"), "verify", path)
    assert result.returncode == 0, result.stderr
    assert "hookgate" not in result.stderr  # An unknown key is only a warning.


@pytest.mark.parametrize("name", ["kubernetes/cluster", "kubernetes/sidecar"])
def test_the_manifests_fit_the_schemas_and_hold_what_the_config_reads(rig, name):
    install(rig, name)
    manifests = output(rig, require("kubectl"), "kustomize", ".")
    rig.write("all.yaml", manifests)
    report = output(rig, require("kubernetes-validate"), "--strict", "all.yaml")
    assert report.count("passed for resource") == len(re.findall("^kind:", manifests, re.M))
    needed = re.findall(r"secrets/([\w.]+)", manifests)
    assert needed
    assert all(f"\n  {file}: " in manifests for file in needed)
    assert "ca.key" not in manifests
