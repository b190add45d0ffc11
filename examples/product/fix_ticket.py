#!/usr/bin/env python3
"""A small product on Tenter's HTTP API: it has an agent fix a ticket, and prints the patch.

    TENTER_URL=… TENTER_KEY=… WEBHOOK_SECRET=whsec_… fix_ticket.py REPOSITORY TICKET > fix.patch

The key needs the roles `use` and `approve`. The server's settings must name this program as a
webhook: {"webhooks": [{"url": "http://127.0.0.1:9000/", "secret": "whsec_…"}]}.
"""

import argparse
import base64
import hashlib
import hmac
import json
import os
import queue
import sys
import tarfile
import tempfile
import threading
import time
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import IO, Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

Json = dict[str, Any]

# These stand for your own database and your own policy.
TICKETS = {"T-1": "greet() in greet.py should say Hello, not Helo."}
APPROVED_TOOLS = {"write_file", "patch_file"}

READ_TICKET = {
    "name": "read_ticket",
    "description": "Gives the text of a ticket.",
    "input_schema": {"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]},
}
MAX_WEBHOOK_BYTES = 16 << 20
MAX_WEBHOOK_AGE_SECONDS = 300


def api(method: str, path: str, body: Json | IO[bytes] | None = None) -> Json:
    """A file is sent in chunks, so its size does not matter."""
    request = Request(
        f"{os.environ['TENTER_URL']}/v1/{path}",
        method=method,
        data=json.dumps(body).encode() if isinstance(body, dict) else body,
        headers={"Authorization": f"Bearer {os.environ['TENTER_KEY']}"},
    )
    with urlopen(request, timeout=300) as response:
        answer: Json = json.load(response)
    return answer


def is_signed(secret: str, headers: Message, body: bytes) -> bool:
    """Checks a delivery as Standard Webhooks specifies."""
    sent = headers.get("webhook-timestamp", "")
    if not sent.isdecimal() or len(sent) > 12 or abs(time.time() - int(sent)) > MAX_WEBHOOK_AGE_SECONDS:
        return False
    key = base64.b64decode(secret.removeprefix("whsec_"))
    signed = f"{headers.get('webhook-id', '')}.{sent}.".encode() + body
    expected = b"v1," + base64.b64encode(hmac.digest(key, signed, hashlib.sha256))
    given = headers.get("webhook-signature", "").encode().split()
    return any(hmac.compare_digest(signature, expected) for signature in given)


def receive_webhooks(port: int, secret: str) -> queue.Queue[Json]:
    events: queue.Queue[Json] = queue.Queue()

    class Receiver(BaseHTTPRequestHandler):
        timeout = 10

        def do_POST(self) -> None:
            length = int(self.headers.get("content-length", 0))
            body = self.rfile.read(length) if 0 <= length <= MAX_WEBHOOK_BYTES else b""
            is_genuine = is_signed(secret, self.headers, body)
            self.send_response(204 if is_genuine else 401)
            self.end_headers()
            if is_genuine:
                events.put(json.loads(body))

        def log_message(self, format: str, *args: Any) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", port), Receiver)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return events


def upload(session: str, repository: str) -> None:
    with tempfile.TemporaryFile() as archive:
        with tarfile.open(fileobj=archive, mode="w:gz") as tar:
            tar.add(os.path.realpath(repository), arcname=".")
        archive.seek(0)
        api("PUT", f"sessions/{session}/archive", archive)


def answer(session: str, event: Json) -> None:
    try:
        if event["type"] == "tool_result_requested":
            ticket = TICKETS.get(event["args"]["id"])
            result = {"text": ticket or "There is no such ticket.", "is_error": ticket is None}
            api("POST", f"sessions/{session}/tool_results", {"call_id": event["call_id"], **result})
        elif event["type"] == "approval_requested":
            decision = "allow" if event["tool"] in APPROVED_TOOLS else "deny"
            api("POST", f"approvals/{event['approval_id']}", {"decision": decision})
            print(f"{decision}: {event['tool']}", file=sys.stderr)
    except HTTPError as error:
        # A webhook may arrive twice. Then the call is settled already.
        if error.code != 409:
            raise


def fix(repository: str, ticket: str, events: queue.Queue[Json]) -> str:
    session = api("POST", "sessions", {"metadata": {"ticket": ticket}, "agent": {"client_tools": [READ_TICKET]}})["id"]
    upload(session, repository)
    api("POST", f"sessions/{session}/messages", {"text": f"Read the ticket {ticket}, and fix it."})
    for event in iter(events.get, None):
        if event["session_id"] != session:
            continue
        if event["type"] == "run_finished":
            break
        answer(session, event)

    run = api("GET", f"sessions/{session}")["last_run"]
    if run["status"] != "completed":
        sys.exit(f"The session {session} ended as {run['status']}: {run.get('error', run['reason'])}")
    diff = api("GET", f"sessions/{session}/diff")
    print(run["text"], *diff["notes"], sep="\n", file=sys.stderr)
    api("DELETE", f"sessions/{session}?workspace=true")
    return str(diff["patch"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("repository")
    parser.add_argument("ticket")
    parser.add_argument("--port", type=int, default=9000, help="where webhooks arrive")
    arguments = parser.parse_args()
    events = receive_webhooks(arguments.port, os.environ["WEBHOOK_SECRET"])
    try:
        sys.stdout.write(fix(arguments.repository, arguments.ticket, events))
    except HTTPError as error:
        sys.exit(f"Tenter answered {error.code}: {error.read().decode()}")


if __name__ == "__main__":
    main()
