"""Each role against each service, over each way in."""

import http.client
import json
import socket

import grpc
import pytest
from grpc_health.v1 import health_pb2
from grpc_reflection.v1alpha import reflection_pb2

import raw
from access.keys import MUTUAL, TLS, authority, issue, token, write_tokens
from hookgate.v1 import admin_pb2, approval_pb2, host_pb2, plugin_pb2
from rig import Rig, free_port, tool_call

PAYLOAD = json.dumps(tool_call()).encode()
REGISTER = plugin_pb2.Register(
    id="guard",
    subscriptions=[
        plugin_pb2.Subscription(hook="session_end", handler="h", kind=plugin_pb2.KIND_OBSERVE)
    ],
)
EMIT = host_pb2.EmitRequest(hook="before_tool_call", payload=PAYLOAD)
ENABLE = admin_pb2.ChangePluginRequest(id="guard", action=admin_pb2.ACTION_ENABLE)

ANSWER = approval_pb2.AnswerApprovalRequest(id="abc", choice=approval_pb2.CHOICE_APPROVE)
APPROVALS = "hookgate.v1.ApprovalService"
READERS = "approver or admin"

# Each method, a good request for it, and who may call it.
METHODS = {
    "hookgate.v1.HostService/Emit": (EMIT, "host"),
    "hookgate.v1.HostService/EmitStream": (host_pb2.EmitStreamRequest(events=[EMIT]), "host"),
    "hookgate.v1.HostService/Wait": (host_pb2.WaitRequest(approval_id="abc"), "host"),
    "hookgate.v1.HostService/ReportAnswer": (host_pb2.ReportAnswerRequest(), "host"),
    f"{APPROVALS}/ListApprovals": (approval_pb2.ListApprovalsRequest(), READERS),
    f"{APPROVALS}/GetApproval": (approval_pb2.GetApprovalRequest(id="abc"), READERS),
    f"{APPROVALS}/WatchApprovals": (approval_pb2.WatchApprovalsRequest(), READERS),
    f"{APPROVALS}/ListGrants": (approval_pb2.ListGrantsRequest(), READERS),
    f"{APPROVALS}/AnswerApproval": (ANSWER, "approver"),
    f"{APPROVALS}/RevokeGrant": (approval_pb2.RevokeGrantRequest(id="abc"), "approver"),
    "hookgate.v1.PluginService/Attach": (plugin_pb2.AttachRequest(register=REGISTER), "plugin"),
    "hookgate.v1.AdminService/Status": (admin_pb2.StatusRequest(), "admin"),
    "hookgate.v1.AdminService/Reload": (admin_pb2.ReloadRequest(), "admin"),
    "hookgate.v1.AdminService/ChangePlugin": (ENABLE, "admin"),
    "hookgate.v1.AdminService/Tail": (admin_pb2.TailRequest(), "admin"),
    "grpc.health.v1.Health/Check": (health_pb2.HealthCheckRequest(), "anyone"),
    "grpc.health.v1.Health/Watch": (health_pb2.HealthCheckRequest(), "any role"),
    "grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo": (
        reflection_pb2.ServerReflectionRequest(list_services=""),
        "any role",
    ),
}
ROLES = ["host", "plugin", "admin", "approver"]
PEERS = [*ROLES, "stranger", "nobody"]  # A stranger shows a credential that is in no entry.
WAYS = ["socket", "tcp", "tls", "mutual tls"]


@pytest.fixture(scope="module", params=WAYS)
def way(request):
    rig, name = Rig(), request.param
    address = rig.address if name == "socket" else f"127.0.0.1:{free_port()}"
    ca = authority(rig, *ROLES, "stranger")
    issue(rig, ca, "nobody", common_name="nobody")
    write_tokens(rig, *ROLES)
    proof = 'certificate = "{}.test"' if name == "mutual tls" else 'token_file = "{}.token"'
    config = f"""
        [hosts.agent]
        {proof.format("host")}
        [admins.ops]
        {proof.format("admin")}
        [approvers.dana]
        {proof.format("approver")}
        [plugins.guard]
        {proof.format("plugin")}
        hooks = ["session_end"]
        replicas = 9
    """ + {"tls": TLS, "mutual tls": MUTUAL}.get(name, "")
    broker = rig.serve(config, "--listen", address, wait="listening on")
    yield name, rig, address
    assert "secret-of" not in broker.log
    rig.close()


def status_of(way, peer, method, authorization=None):
    name, rig, address = way
    if "tls" in name:
        files = ["ca.pem", *([f"{peer}.key", f"{peer}.pem"] if name == "mutual tls" else [])]
        tls = grpc.ssl_channel_credentials(*((rig.dir / file).read_bytes() for file in files))
        channel = grpc.secure_channel(address, tls, [("grpc.enable_http_proxy", 0)])
    else:
        channel = raw.channel(address)
    if name != "mutual tls" and peer != "nobody":
        authorization = f"Bearer {token(peer)}"
    with channel:
        call = channel.unary_stream(f"/{method}")(
            METHODS[method][0].SerializeToString(),
            metadata=[("authorization", authorization)] if authorization is not None else [],
            timeout=30,
        )
        try:
            next(call, None)
        except grpc.RpcError as error:
            # A peer that is told of an unknown id has been let in.
            return "OK" if error.code().name == "NOT_FOUND" else error.code().name
        return "OK"


def expected(name, peer, allowed):
    if (
        allowed == "anyone"
        or peer in allowed.split(" or ")
        or (allowed == "any role" and peer in ROLES)
    ):
        return "OK"
    if (name, peer, allowed) == ("socket", "nobody", "any role"):
        return "OK"  # The socket's permissions have let it in, and these tell no secrets.
    return "PERMISSION_DENIED" if peer in ROLES else "UNAUTHENTICATED"


@pytest.mark.parametrize("peer", PEERS)
def test_a_peer_may_use_only_the_service_of_its_role(way, peer):
    assert {method: status_of(way, peer, method) for method in METHODS} == {
        method: expected(way[0], peer, allowed) for method, (_, allowed) in METHODS.items()
    }


def test_the_table_has_every_method_of_the_contract():
    services = [
        s
        for m in (host_pb2, plugin_pb2, admin_pb2, approval_pb2)
        for s in m.DESCRIPTOR.services_by_name.values()
    ]
    assert {f"{s.full_name}/{m.name}" for s in services for m in s.methods} <= METHODS.keys()


def test_a_header_that_is_nearly_right_is_refused(way):
    right = token("host")
    for header in [
        "",
        "Bearer",
        right,
        f"Basic {right}",
        f"Bearer {right[:-1]}",
        f"Bearer {right}x",
    ]:
        assert status_of(way, "nobody", "hookgate.v1.HostService/Emit", header) == "UNAUTHENTICATED"


@pytest.mark.parametrize("way", ["socket"], indirect=True)
@pytest.mark.parametrize(
    ("path", "body", "status"),
    [
        ("/v1/emit/before_tool_call", PAYLOAD, 200),
        ("/v1/wait/abc", b"", 404),
        ("/v1/report-answer", b'{"event_id": "e", "approved": true}', 200),
    ],
)
def test_the_http_socket_serves_only_hosts(way, path, body, status):
    def post(peer):
        connection = http.client.HTTPConnection("localhost")
        with socket.socket(socket.AF_UNIX) as connection.sock:
            connection.sock.connect(f"{way[1].dir}/gate.sock.http")
            headers = {} if peer == "nobody" else {"Authorization": f"Bearer {token(peer)}"}
            connection.request("POST", path, body, headers)
            with connection.getresponse() as response:
                return response.status

    assert [post(peer) for peer in PEERS] == [status, 403, 403, 403, 401, 401]
