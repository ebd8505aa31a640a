from grpc_health.v1 import health_pb2, health_pb2_grpc

import raw
from cluster.fleet import Member, get, guard
from rig import wait_until

OPTIONAL = """
    [plugins.optional]
    token_file = "optional.token"
    on_failure = "skip"
"""


def health(member):
    with raw.channel(member.address) as channel:
        check = health_pb2_grpc.HealthStub(channel).Check
        serving = [
            check(health_pb2.HealthCheckRequest(service=name), timeout=30).status
            == health_pb2.HealthCheckResponse.SERVING
            for name in ("", "hookgate.v1.HostService", "hookgate.v1.PluginService")
        ]
    return [*serving, get(member.http, "/readyz")[0], get(member.http, "/healthz")[0]]


def test_a_broker_is_ready_only_while_its_required_plugins_are_connected(rig):
    alive, ready = [False, False, True, 503, 200], [True, True, True, 200, 200]
    rig.write("optional.token", "never-presented-0123456789")
    member = Member(rig, config=OPTIONAL).start()
    wait_until(lambda: health(member) == alive)
    plugin = guard(rig, member)
    wait_until(lambda: health(member) == ready)
    plugin.kill()
    wait_until(lambda: health(member) == alive)
