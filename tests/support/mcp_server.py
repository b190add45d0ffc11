"""An MCP server on stdio for the tests. Its arguments choose how it behaves, or misbehaves."""

import json
import os
import sys
import time

MODES = set(sys.argv[1:])
STATELESS = "stateless" in MODES
TEXT = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
TOOLS = [{"name": "echo", "description": "Repeats.", "inputSchema": TEXT, "annotations": {"readOnlyHint": True}}]
TOOLS += [{"name": name} for name in ("reply", "python", "hang", "die", "freeze", "offer")]
TOOLS += [{"name": name} for name in os.environ.get("MORE_TOOLS", "").split()]
state = {"subscribed": not STATELESS}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def note(text):
    if "LOG" in os.environ:
        with open(os.environ["LOG"], "a") as log:
            print(text, file=log)


def said(text):
    return {"content": [{"type": "text", "text": str(text)}]}


def call(name, args):
    if name == "die":
        sys.exit("out of luck")
    if name == "freeze":
        time.sleep(3600)
    if name == "offer":
        TOOLS.extend(args["tools"])
        if state["subscribed"]:
            send(method="notifications/tools/list_changed")
    if name == "python":
        try:
            return said(eval(args["code"]))
        except OSError as error:
            return said(error.strerror)
    if name == "hang":
        return None
    return args if name == "reply" else said(f"{name}: {args.get('text')}")


def answer(method, params):
    account = {"capabilities": {"tools": {"listChanged": True}}}
    if STATELESS:
        assert method == "initialize" or params["_meta"]["io.modelcontextprotocol/protocolVersion"] == "2026-07-28"
    if method == "server/discover" and "leaves-at-probe" in MODES:
        sys.exit(1)
    if method == "server/discover" and "ignores-probe" in MODES:
        return None
    if method == "server/discover" and STATELESS:
        return {**account, "supportedVersions": ["2026-07-28"]}
    if method == "initialize" and not STATELESS:
        return {**account, "protocolVersion": "1999-01-01" if "ancient" in MODES else "2025-06-18"}
    if method == "subscriptions/listen":
        state["subscribed"] = params["notifications"]["toolsListChanged"]
        return None
    if method == "tools/list" and "lists-once" in MODES and state.get("called"):
        return None
    if method == "tools/list" and "empty-cursor" in MODES:
        return {"tools": TOOLS[3:], "nextCursor": None} if "cursor" in params else {"tools": TOOLS[:3], "nextCursor": ""}
    if method == "tools/list" and "ends-with-empty-cursor" in MODES:
        return {"tools": TOOLS, "nextCursor": ""}
    if method == "tools/list":
        start = 0 if "endless" in MODES else int(params.get("cursor", 0))
        more = {"nextCursor": str(start + 3)} if start + 3 < len(TOOLS) else {}
        return {"tools": TOOLS[start : start + 3], **more}
    if method == "tools/call":
        state["called"] = True
        return call(params["name"], params["arguments"])
    raise LookupError


note(f"started {os.getpid()}")
if "slow" in MODES:
    time.sleep(2.3)
if "chatty" in MODES:
    print("Server v1 is up\n[1, 2]\n{}\n\x1b[31mready> ", end="")
for line in sys.stdin:
    request = json.loads(line)
    if "method" not in request:
        note(f"answered {request['id']} {'result' in request}")
        continue
    note(request["method"])
    if request["method"] == "notifications/initialized":
        send(id=0, method="ping")
        send(id="r", method="roots/list")
    if "id" in request:
        try:
            result = answer(request["method"], request["params"])
        except LookupError:
            send(id=request["id"], error={"code": -32601, "message": "No such thing"})
            continue
        if result is not None:
            send(id=request["id"], result=result)
note("left")
