"""The Python SDK against /anthropic. sdk.test.mjs starts the server and the scripted model."""

import asyncio
import json
import unittest
from datetime import timedelta, timezone

import anthropic
from anthropic.lib.sessions import accumulate_managed_agents_event

# The base URL and the key come from the environment. The flag has pydantic check every answer.
client = anthropic.Anthropic(_strict_response_validation=True)
beta = client.beta

TOOLSET = {"type": "agent_toolset_20260401"}
WEATHER = {
    "type": "custom",
    "name": "get_weather",
    "description": "The weather in a city.",
    "input_schema": {"type": "object", "properties": {"city": {"type": "string"}}},
}


def blocks(text):
    return [{"type": "text", "text": text}]


def say(text):
    return {"type": "user.message", "content": blocks(text)}


def plan(*steps):
    return say(json.dumps({"steps": steps}))


def begin(*tools, **options):
    environment = beta.environments.create(name="python")
    agent = beta.agents.create(name="Helper", model="claude-sonnet-5-6", tools=list(tools))
    return beta.sessions.create(
        agent={"type": "agent", "id": agent.id, "version": agent.version},
        environment_id=environment.id,
        **options,
    )


def converse(session, message, respond=lambda event: None, **options):
    """Gives the turn's events. What `respond` returns for one is sent to the session."""
    events = []
    with beta.sessions.events.stream(session.id, **options) as stream:
        beta.sessions.events.send(session.id, events=[message])
        for event in stream:
            events.append(event)
            if response := respond(event):
                beta.sessions.events.send(session.id, events=[response])
            if event.type == "session.status_idle" and event.stop_reason.type != "requires_action":
                break
    return events


def answer_in(events):
    return [event for event in events if event.type == "agent.message"][-1].content[0].text


class Workflows(unittest.TestCase):
    def test_agents_and_their_versions(self):
        agent = beta.agents.create(name="One", model="claude-sonnet-5-6", tools=[TOOLSET, WEATHER])
        beta.agents.update(agent.id, version=agent.version, system="New.")
        versions = beta.agents.versions.list(agent.id, limit=1)
        self.assertEqual([version.system for version in versions], ["New.", None])
        with self.assertRaises(anthropic.ConflictError):
            beta.agents.update(agent.id, version=agent.version, name="Stale")
        since = agent.created_at.astimezone(timezone(timedelta(hours=5, minutes=30)))
        self.assertEqual([found.id for found in beta.agents.list(created_at_gte=since)], [agent.id])
        self.assertIsNotNone(beta.agents.archive(agent.id).archived_at)

    def test_sending_before_streaming(self):
        session = begin()
        for text in ["One", "Two"]:
            beta.sessions.events.send(session.id, events=[say(text)])
            events = []
            with beta.sessions.events.stream(session.id) as stream:
                for event in stream:
                    events.append(event)
                    if event.type == "session.status_idle":
                        break
            self.assertEqual(answer_in(events), f"You said: {text}")
        self.assertEqual(beta.sessions.retrieve(session.id).usage.output_tokens, 20)
        self.assertIn(session.id, [found.id for found in beta.sessions.list(limit=1, statuses=["idle"])])
        self.assertEqual(beta.sessions.delete(session.id).type, "session_deleted")

    def test_custom_tools_and_confirmations(self):
        def respond(event):
            if event.type == "agent.custom_tool_use":
                content = blocks(f"sunny in {event.input['city']}")
                return {"type": "user.custom_tool_result", "custom_tool_use_id": event.id, "content": content}
            if event.type == "agent.tool_use" and event.evaluated_permission == "ask":
                return {"type": "user.tool_confirmation", "tool_use_id": event.id, "result": "allow"}
            return None

        session = begin(WEATHER, {**TOOLSET, "default_config": {"permission_policy": {"type": "always_ask"}}})
        task = plan([["get_weather", {"city": "Oslo"}]], [["run_command", {"command": "echo approved"}]])
        events = converse(session, task, respond)
        self.assertRegex(answer_in(events), "sunny in Oslo.*approved")
        self.assertEqual(list(beta.sessions.events.list(session.id, limit=5)), events)

    def test_the_tool_runner(self):
        @anthropic.beta_async_tool
        async def get_weather(city: str) -> str:
            """The weather in a city."""
            return f"rain in {city}"

        async def answer_calls():
            async with anthropic.AsyncAnthropic(_strict_response_validation=True) as waiting:
                runner = waiting.beta.sessions.events.tool_runner(session.id, tools=[get_weather], max_idle=0.1)
                return [call.posted async for call in runner]

        task = plan([["get_weather", {"city": "Oslo"}], ["get_weather", {"city": "Rome"}]])
        session = begin(WEATHER, initial_events=[task])
        self.assertEqual(asyncio.run(answer_calls()), [True, True])
        self.assertEqual(answer_in(beta.sessions.events.list(session.id)), "Results: rain in Oslo | rain in Rome")

    def test_previews_and_an_interrupt(self):
        def respond(event):
            return {"type": "user.interrupt"} if event.type == "event_delta" else None

        events = converse(begin(), plan("hang"), respond, event_deltas=["agent.message"])
        preview = None
        for event in events:
            if event.type.startswith("event_"):
                preview = accumulate_managed_agents_event(preview, event)
        self.assertEqual(preview.content[0].text, "Let me think")
        self.assertEqual([event.type for event in events[-2:]], ["user.interrupt", "session.status_idle"])

    def test_files(self):
        file = beta.files.upload(file=("data.csv", b"b\r\na\r\n", "text/csv"))
        self.assertEqual((file.filename, file.mime_type), ("data.csv", "text/csv"))
        session = begin(TOOLSET, resources=[{"type": "file", "file_id": file.id, "mount_path": "data.csv"}])
        self.assertEqual(list(beta.sessions.resources.list(session.id)), session.resources)
        converse(session, plan([["run_command", {"command": "mkdir outputs; sort data.csv > outputs/sorted.csv"}]]))
        [made] = beta.files.list(scope_id=session.id)
        self.assertEqual((made.filename, beta.files.download(made.id).read()), ("sorted.csv", b"a\r\nb\r\n"))
        beta.files.delete(file.id)
        with self.assertRaises(anthropic.NotFoundError):
            beta.files.retrieve_metadata(file.id)

    def test_errors(self):
        with self.assertRaisesRegex(anthropic.BadRequestError, "does not support skills"):
            beta.agents.create(name="x", model="scripted", skills=[{"type": "anthropic", "skill_id": "xlsx"}])
        with self.assertRaises(anthropic.AuthenticationError):
            client.with_options(api_key="wrong").beta.agents.list()
        self.assertEqual(converse(begin(), plan("fail"))[-2].error.retry_status.type, "exhausted")


if __name__ == "__main__":
    unittest.main()
