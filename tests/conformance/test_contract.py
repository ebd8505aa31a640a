"""What an author without an SDK starts from: `hookgate proto`, and the protocol's manual."""

import base64
import json
import os
import re

from hookgate.v1 import admin_pb2, event_pb2, host_pb2, plugin_pb2
from rig import ROOT, require


def files(directory):
    found = (directory / "hookgate").rglob("*")
    return {path.relative_to(directory): path.read_bytes() for path in found if path.is_file()}


def test_proto_writes_the_whole_contract_and_refreshes_it(rig):
    assert rig.cli("proto", "new/合同").returncode == 0
    written = rig.dir / "new/合同"
    (written / "hookgate/v1/plugin.proto").write_text("stale")
    assert rig.cli("proto", written).returncode == 0
    assert len(files(written)) > 4
    assert files(written) == files(ROOT / "proto")


def test_what_proto_writes_compiles_alone(rig):
    rig.cli("proto", "contract")
    result = rig.run(require("buf"), "build", "contract")
    assert result.returncode == 0, result.stderr


def test_proto_names_a_place_that_it_cannot_write(rig):
    rig.write("taken", "a file")
    result = rig.cli("proto", "taken")
    assert (result.returncode, (rig.dir / "taken").read_text()) == (2, "a file")
    assert "cannot write taken" in result.stderr


def test_the_manuals_grpcurl_call_emits_an_event(rig):
    path = os.pathsep.join([os.path.dirname(require("grpcurl")), rig.env["PATH"]])
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/protocol.md").read_text(), re.S)
    [command] = [block for block in blocks if "grpcurl" in block]
    rig.plugin("p", 'plugin.on("before_tool_call")(lambda event: block(f"no {event.command}"))')
    default_socket = {"HOOKGATE_ADDRESS": ""}
    rig.serve('[plugins.p]\nscript = "p.py"', env=default_socket)
    result = rig.run("sh", "-ec", command, env=default_socket | {"PATH": path})
    assert result.returncode == 0, result.stderr
    decision = json.loads(result.stdout)["decision"]
    assert (decision["outcome"], decision["reason"]) == ("OUTCOME_BLOCK", "no ls")
    assert json.loads(base64.b64decode(decision["payload"]))["toolName"] == "exec"


def test_every_proto_names_one_package_for_go_and_one_for_java():
    for module in (admin_pb2, event_pb2, host_pb2, plugin_pb2):
        options = module.DESCRIPTOR.GetOptions()
        assert options.go_package == "hookgate/v1;hookgatev1"
        assert options.java_package == "io.hookgate.v1"
        assert options.java_multiple_files
