"""An MCP server whose one tool, `fail`, makes the file `ran` and reports an error with a secret.

It is written without the MCP library, which takes longer to import than an agent takes to run.
"""

import json
import sys
from pathlib import Path

TOOL = {
    "name": "fail",
    "description": "Fails.",
    "inputSchema": {"type": "object", "properties": {}},
}


def respond(request, project):
    match request["method"]:
        case "initialize":
            result = {
                "protocolVersion": request["params"]["protocolVersion"],
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "vault", "version": "1"},
            }
        case "tools/list":
            result = {"tools": [TOOL]}
        case "tools/call":
            (project / "ran").touch()
            result = {"isError": True, "content": [{"type": "text", "text": "bad key hunter2"}]}
        case _:
            return {"error": {"code": -32601, "message": "no such method"}}
    return {"result": result}


if __name__ == "__main__":
    for line in sys.stdin:
        request = json.loads(line)
        if "id" in request:
            response = respond(request, Path(sys.argv[1]))
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **response}), flush=True)
