"""Examples of good and bad addresses are in tests/vectors.json."""

import ipaddress
import re
import sys

from hypothesis import given
from hypothesis import strategies as st

from hookgate._protocol.address import Address
from rig import tool_call


@given(st.ip_addresses() | st.ip_addresses(network="127.0.0.0/8"), st.integers(1, 65535))
def test_an_ip_address_reads_back_and_is_local_only_on_loopback(ip, port):
    text = f"[{ip}]:{port}" if ip.version == 6 else f"{ip}:{port}"
    address = Address(text)
    assert (str(address), ipaddress.ip_address(address.host)) == (text, ip)
    assert address.local == ip.is_loopback


def test_addresses_and_credentials_load_nothing_slow(rig):
    code = "import sys; from hookgate._protocol import address, credentials; print(*sys.modules)"
    loaded = set(rig.run(sys.executable, "-c", code).stdout.split())
    assert "hookgate._protocol.address" in loaded
    assert not loaded & {"grpc", "asyncio", "ssl", "msgspec"}


def test_a_broker_works_in_any_home_and_gives_plugins_an_address_that_grpc_can_dial(rig):
    body = """
    import grpc

    address = os.environ["HOOKGATE_ADDRESS"]
    grpc.channel_ready_future(grpc.insecure_channel(address)).result(timeout=5)
    plugin.on("before_tool_call")(lambda event: block(address))
    """
    rig.plugin("p", body)
    home = rig.dir / "a, b#%41é"
    home.mkdir()
    env = {"HOME": str(home), "TMPDIR": str(home), "HOOKGATE_ADDRESS": ""}
    rig.serve('[plugins.p]\nscript = "p.py"', env=env)
    assert rig.status("p", env=env)["state"] == "up"
    decision = rig.client(f"unix:{home}/.hookgate/gate.sock").emit("before_tool_call", tool_call())
    assert re.fullmatch(r"unix:[\w/.-]+", decision.reason, re.ASCII)
