"""POST /v1/emit/HOOK, on a Unix socket: for callers that cannot afford to load gRPC."""

import codecs
import math

from hookgate import _json
from hookgate._decision import Decision
from hookgate._errors import InvalidEvent
from hookgate_broker.access import Presented
from hookgate_broker.core import Core
from hookgate_broker.errors import Refusal
from hookgate_broker.services.http import Request, Response, TooLarge, failure
from hookgate_broker.services.peers import Peers

_PREFIX = "/v1/emit/"


async def emit(core: Core, peers: Peers, request: Request) -> Response:
    if request.method != "POST" or not request.path.startswith(_PREFIX):
        return failure(404, f"POST a payload to {_PREFIX}HOOK")
    limit = core.registry.config.limits.payload_bytes
    try:
        host = peers.identify(Presented(True, request.headers.get("authorization")), "host")
        timeout = _seconds(request.headers.get("hookgate-timeout"))
        payload = (await request.body(limit)).removeprefix(codecs.BOM_UTF8)
        decided = await request.unless_closed(
            core.dispatcher.decide(
                host.name or "local",
                request.path.removeprefix(_PREFIX),
                payload,
                timeout,
                request.headers.get("traceparent", ""),
            )
        )
    except Refusal as refusal:
        return failure(401 if refusal.status == "UNAUTHENTICATED" else 403, str(refusal))
    except TooLarge:
        return failure(
            413, f"the payload is over the limit of {limit:,} bytes (limits.payload_bytes)"
        )
    except InvalidEvent as error:
        return failure(400, str(error))
    return Response(200, _json.encode(Decision(decided, payload)._to_spelled_dict()) + b"\n")


def _seconds(header: str | None) -> float:
    try:
        if header is None or 0 < float(header) < math.inf:
            return float(header or 0)
    except ValueError:
        pass
    raise InvalidEvent("Hookgate-Timeout must be a positive number of seconds")
