# Hooks are tool guardrails, H on the input and H on the output: each is awaited and can block a call.
import argparse
import asyncio
import json

import httpx2
from agents import (
    Agent,
    OpenAIChatCompletionsModel,
    Runner,
    ToolGuardrailFunctionOutput,
    ToolInputGuardrail,
    ToolInputGuardrailData,
    ToolOutputGuardrail,
    function_tool,
    set_tracing_disabled,
)
from openai import AsyncOpenAI, DefaultAioHttpClient
from openai.types.responses import ResponseTextDeltaEvent

RESULT_SIZE = 1024
FILLER = "lorem ipsum " * (RESULT_SIZE // 12 + 1)

counts = {"sessions": 0, "tool_calls": 0, "hook_calls": 0}


async def lookup(key: str) -> str:
    """Look up an item by key."""
    counts["tool_calls"] += 1
    return f"{key}: {FILLER}"[:RESULT_SIZE]


async def hook(_: ToolInputGuardrailData) -> ToolGuardrailFunctionOutput:
    counts["hook_calls"] += 1
    return ToolGuardrailFunctionOutput.allow()


def new_client(base_url: str, sessions: int) -> AsyncOpenAI:
    # aiohttp is the transport that the client recommends for concurrency. It reads SSL_CERT_FILE.
    # A busy event loop can outlast the default five seconds for connecting and for keep-alive.
    limits = httpx2.Limits(max_connections=sessions, keepalive_expiry=600)
    http_client = DefaultAioHttpClient(limits=limits)
    return AsyncOpenAI(base_url=base_url, api_key="dummy", timeout=600, http_client=http_client)


def new_agent(client: AsyncOpenAI, hooks: int) -> Agent[None]:
    tool = function_tool(
        lookup,
        tool_input_guardrails=[ToolInputGuardrail(hook, f"before_{i}") for i in range(hooks)],
        tool_output_guardrails=[ToolOutputGuardrail(hook, f"after_{i}") for i in range(hooks)],
    )
    model = OpenAIChatCompletionsModel("scripted", client)
    return Agent(name="bench", instructions="You look things up.", model=model, tools=[tool])


async def run_session(agent: Agent[None], steps: int) -> None:
    last = ""
    max_turns = steps + 1  # the tool steps and the closing text
    result = Runner.run_streamed(agent, "Look up every item.", max_turns=max_turns)
    async for event in result.stream_events():
        if event.type == "raw_response_event" and isinstance(event.data, ResponseTextDeltaEvent):
            last = event.data.delta or last
    if last != "done":
        raise RuntimeError("the closing text was not streamed")
    counts["sessions"] += 1


async def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--base-url", required=True)
    parser.add_argument("--sessions", type=int, default=1)
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--hooks", type=int, default=5)
    options = parser.parse_args()

    set_tracing_disabled(True)
    async with new_client(options.base_url, options.sessions) as client:
        agent = new_agent(client, options.hooks)
        sessions = (run_session(agent, options.steps) for _ in range(options.sessions))
        results = await asyncio.gather(*sessions, return_exceptions=True)
    print(json.dumps(counts))
    for error in results:
        if error is not None:
            raise error


if __name__ == "__main__":
    asyncio.run(main())
