import ipaddress
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hookgate._address import Address


@pytest.mark.parametrize(
    "text",
    ["", "unix:", "unix:a\0", "gate", ":80", "gate:0", "gate:65536", "gate:-1", "::1", "::1:80",
     "[gate]:80", "[]:80", "a b:80", "a..b:80", "a" * 64 + ":80", "http://gate:80", "dns:gate:80"],
)  # fmt: skip
def test_what_is_not_an_address_is_refused(text):
    with pytest.raises(ValueError, match="write unix:PATH or HOST:PORT"):
        Address(text)


@pytest.mark.parametrize("host", ["gate.test.", "my_gate-1", "bücher.test", "127.0.0.1.test"])
def test_no_name_but_localhost_counts_as_local(host):
    assert not Address(f"{host}:80").local
    assert Address("localhost:80").local


@given(st.ip_addresses() | st.ip_addresses(network="127.0.0.0/8"), st.integers(1, 65535))
def test_an_ip_address_reads_back_and_is_local_only_on_loopback(ip, port):
    text = f"[{ip}]:{port}" if ip.version == 6 else f"{ip}:{port}"
    address = Address(text)
    assert (str(address), ipaddress.ip_address(address.host)) == (text, ip)
    assert address.local == ip.is_loopback


def test_addresses_and_credentials_load_nothing_slow(rig):
    code = "import sys, hookgate._address, hookgate._credentials; print(*sys.modules)"
    loaded = set(rig.run(sys.executable, "-c", code).stdout.split())
    assert "hookgate._address" in loaded
    assert not loaded & {"grpc", "asyncio", "ssl", "msgspec"}
