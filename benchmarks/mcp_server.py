"""The least that a stdio MCP server can do, so that the proxy's cost stands out."""

import json
import sys

for line in sys.stdin:
    result = {"content": [{"type": "text", "text": "done"}]}
    print(
        json.dumps({"jsonrpc": "2.0", "id": json.loads(line)["id"], "result": result}), flush=True
    )
