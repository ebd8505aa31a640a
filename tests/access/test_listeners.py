import os
import socket
import stat

import pytest

from access.keys import TLS, authority, write_tokens
from cluster.traffic import is_right
from hookgate import Credentials
from rig import free_port

HOST = '[hosts.agent]\ntoken_file = "host.token"\n'


def mode(path):
    return stat.S_IMODE(os.stat(path).st_mode)


def refusal(rig, *arguments, **options):
    result = rig.run(*rig.serve_command(*arguments), **options)
    assert result.returncode == 2, result.stderr
    return result.stderr


@pytest.mark.parametrize("existing", [False, True])
def test_the_default_socket_is_private_whatever_the_umask(rig, existing):
    del rig.env["HOOKGATE_ADDRESS"]
    directory = rig.dir / ".hookgate"
    if existing:
        directory.mkdir()
        directory.chmod(0o777)
    rig.start("sh", "-c", 'umask 0; exec "$@"', "-", *rig.serve_command()).wait_for(" ready\n")
    assert mode(directory) == 0o700
    assert {mode(path) for path in directory.iterdir()} == {0o600}
    assert rig.status()["ready"]


@pytest.mark.parametrize("lock_deleted", [False, True])
def test_a_second_broker_leaves_the_socket_to_the_first(rig, lock_deleted):
    rig.serve()
    if lock_deleted:
        (rig.dir / "gate.sock.lock").unlink()
    assert "is already listening" in refusal(rig)
    assert is_right(rig.client())


@pytest.mark.parametrize("name", ["127.0.0.1", "localhost"])
def test_a_second_broker_leaves_the_port_to_the_first(rig, name):
    port = free_port()
    write_tokens(rig, "host")
    rig.serve(HOST, "--listen", f"127.0.0.1:{port}")
    assert "Address already in use" in refusal(rig, "--listen", f"{name}:{port}")
    credentials = Credentials(token_file=rig.dir / "host.token")
    assert is_right(rig.client(f"{name}:{port}", credentials=credentials))


def test_a_socket_left_by_a_killed_broker_is_taken_over(rig):
    first = rig.serve()
    first.kill()
    first.wait()
    assert (rig.dir / "gate.sock").is_socket()
    second = rig.serve()
    assert is_right(rig.client())
    second.terminate()
    assert second.wait() == 0
    assert not (rig.dir / "gate.sock").exists()


def test_a_file_in_the_place_of_the_socket_is_kept(rig):
    path = rig.write("gate.sock", "notes")
    assert "is not a socket" in refusal(rig)
    assert path.read_text() == "notes"


def test_another_kind_of_socket_in_its_place_is_kept(rig):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as other:
        other.bind(f"{rig.dir}/gate.sock")
        assert "another program" in refusal(rig)
    assert (rig.dir / "gate.sock").is_socket()


def test_the_longest_socket_path_works_and_a_longer_one_is_refused(rig):
    longest = f"{rig.dir}/a b%20?#é"
    longest += "x" * (98 - len(longest.encode()))
    assert "over the limit of 98 bytes" in refusal(rig, "--listen", f"unix:{longest}x")
    with pytest.raises(ValueError, match="over the limit of 98 bytes"):
        rig.client(f"unix:{longest}x")
    rig.serve(None, "--listen", f"unix:{longest}")
    assert is_right(rig.client(f"unix:{longest}"))


def test_tcp_needs_credentials(rig):
    assert "needs a config with credentials" in refusal(rig, "--listen", f"127.0.0.1:{free_port()}")


@pytest.mark.parametrize("listen", ["0.0.0.0:7443", "[::]:7443", "gate.test:7443"])
def test_an_address_beyond_loopback_needs_tls(rig, listen):
    write_tokens(rig, "host")
    authority(rig)
    config = f'[broker]\nlisten = "{listen}"\n{HOST}'
    rig.write("hookgate.toml", config)
    assert "needs a [tls] table" in rig.cli("check").stderr
    rig.write("hookgate.toml", config + TLS)
    assert rig.cli("check").returncode == 0
