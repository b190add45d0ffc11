#!/usr/bin/env python3
"""A PreToolUse worker: one JSON request a line in, one reply with the same id out."""

import json
import sys
from typing import Any


def judge(request: dict[str, Any]) -> dict[str, Any]:
    words = request.get("tool_input", {}).get("command", "").split()
    if "npm" in words and "install" in words:
        return {"decision": "block", "reason": "This project uses pnpm. Run pnpm install."}
    return {}


for line in sys.stdin.buffer:
    message = json.loads(line)
    try:
        reply = judge(message)
    except Exception as error:  # One bad request must not fail the others in flight.
        reply = {"error": repr(error)}
    print(json.dumps({"id": message.get("id"), **reply}), flush=True)
