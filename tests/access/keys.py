"""Tokens and certificates for tests, as files in a rig's directory."""

import os

import trustme

from hookgate import Credentials

GUARD = """
    @plugin.guard("before_tool_call")
    def check(event):
        if event.tool_name == "bad":
            return block("no")
"""
TLS = '[tls]\ncert_file = "broker.pem"\nkey_file = "broker.key"\n'
MUTUAL = TLS + 'client_ca_file = "ca.pem"\n'


def token(name):
    return f"secret-of-{name}-0123456789"


def replace(rig, name, data):
    """In one step, as a secret store does it."""
    (rig.dir / "next").write_bytes(data)
    os.replace(rig.dir / "next", rig.dir / name)


def write_tokens(rig, *names):
    for name in names:
        replace(rig, f"{name}.token", token(name).encode())


def trust(rig, *authorities, name="ca.pem"):
    replace(rig, name, b"".join(ca.cert_pem.bytes() for ca in authorities))


def issue(rig, ca, name, *identities, **options):
    leaf = ca.issue_cert(*(identities or [f"{name}.test"]), **options)
    replace(rig, f"{name}.pem", leaf.cert_chain_pems[0].bytes())
    replace(rig, f"{name}.key", leaf.private_key_pem.bytes())


def authority(rig, *peers, broker=("127.0.0.1", "localhost")):
    """Writes ca.pem, and NAME.pem and NAME.key for the broker and each peer."""
    ca = trustme.CA()
    trust(rig, ca)
    issue(rig, ca, "broker", *broker)
    for peer in peers:
        issue(rig, ca, peer)
    return ca


def tls_files(rig, name=None):
    files = {"ca_file": "ca.pem"}
    if name:
        files |= {"cert_file": f"{name}.pem", "key_file": f"{name}.key"}
    return {key: str(rig.dir / file) for key, file in files.items()}


def tls_credentials(rig, name=None, **others):
    return Credentials(**tls_files(rig, name), **others)


def tls_env(rig, name=None):
    return {f"HOOKGATE_{key.upper()}": file for key, file in tls_files(rig, name).items()}
