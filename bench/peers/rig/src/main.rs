// Hooks are `AgentHook`s on the tool dispatch: each of the H is awaited before the call, which it
// can deny, and again on the outcome, which it can replace.
use std::convert::Infallible;
use std::error::Error;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use futures::StreamExt;
use rig_agent::agent::{DispatchAction, DispatchEvent, OutcomeAction, OutcomeEvent, StepEventKind};
use rig_agent::prelude::*;
use rig_core::providers::openai::{OpenAI, OpenAIConfig};
use rig_core::streaming::{Item, StreamEvent};
use rig_core::tool::PortableTool;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::task::JoinSet;

type Fallible<T> = Result<T, Box<dyn Error + Send + Sync>>;

const USAGE: &str = "usage: --base-url URL --sessions N --steps S --hooks H";
const RESULT_SIZE: usize = 1024;
const FILLER: &str = "lorem ipsum ";

static TOOL_CALLS: AtomicUsize = AtomicUsize::new(0);
static HOOK_CALLS: AtomicUsize = AtomicUsize::new(0);

struct Lookup;

#[derive(Deserialize)]
struct LookupArgs {
    key: String,
}

impl PortableTool for Lookup {
    const NAME: &'static str = "lookup";
    type Args = LookupArgs;
    type Output = String;
    type Error = Infallible;

    fn description(&self) -> String {
        "Look up an item by key.".into()
    }

    fn parameters(&self) -> Value {
        json!({"type": "object", "properties": {"key": {"type": "string"}}, "required": ["key"]})
    }

    async fn call(&self, args: LookupArgs) -> Result<String, Infallible> {
        TOOL_CALLS.fetch_add(1, Relaxed);
        let mut result = args.key + ": " + &FILLER.repeat(RESULT_SIZE.div_ceil(FILLER.len()));
        result.truncate(RESULT_SIZE);
        Ok(result)
    }
}

struct Hook;

impl AgentHook for Hook {
    fn observes(&self, kind: StepEventKind) -> bool {
        matches!(kind, StepEventKind::ToolDispatch)
    }

    async fn on_dispatch(&self, _: &HookContext, _: DispatchEvent<'_>) -> DispatchAction {
        HOOK_CALLS.fetch_add(1, Relaxed);
        DispatchAction::Proceed
    }

    async fn on_outcome(&self, _: &HookContext, _: OutcomeEvent<'_>) -> OutcomeAction {
        HOOK_CALLS.fetch_add(1, Relaxed);
        OutcomeAction::Proceed
    }
}

/// Each session has its own agent: runs that share one all wake whenever any of them progresses.
fn new_agent(client: &OpenAI, steps: usize, hooks: usize) -> Agent {
    let builder = AgentBuilder::new(client.chat("scripted"))
        .preamble("You look things up.")
        .default_max_turns(steps + 1) // the tool steps and the closing text
        .tool(Lookup);
    (0..hooks)
        .fold(builder, |builder, _| builder.add_hook(Hook))
        .build()
}

async fn run_session(agent: Agent) -> Fallible<()> {
    let mut last = String::new();
    let mut stream = agent.prompt("Look up every item.").stream();
    while let Some(item) = stream.next().await {
        if let MultiTurnStreamItem::StreamAssistantItem(Item::Event(event)) = item?
            && let StreamEvent::Text { text, .. } = event
            && !text.is_empty()
        {
            last = text;
        }
    }
    if last != "done" {
        return Err("the closing text was not streamed".into());
    }
    Ok(())
}

#[tokio::main]
async fn main() -> Fallible<()> {
    let (mut base_url, mut sessions, mut steps, mut hooks) = (None, 1_usize, 20, 5);
    let mut args = std::env::args().skip(1);
    while let Some(flag) = args.next() {
        let value = args.next().ok_or(USAGE)?;
        match flag.as_str() {
            "--base-url" => base_url = Some(value),
            "--sessions" => sessions = value.parse()?,
            "--steps" => steps = value.parse()?,
            "--hooks" => hooks = value.parse()?,
            _ => return Err(USAGE.into()),
        }
    }

    // The default transport has an unbounded connection pool and reads SSL_CERT_FILE.
    let client = OpenAIConfig::new("dummy")
        .with_base_url(base_url.ok_or(USAGE)?)
        .client();
    let tasks: JoinSet<_> = (0..sessions)
        .map(|_| run_session(new_agent(&client, steps, hooks)))
        .collect();
    let results = tasks.join_all().await;
    let counts = json!({
        "sessions": results.iter().filter(|result| result.is_ok()).count(),
        "tool_calls": TOOL_CALLS.load(Relaxed),
        "hook_calls": HOOK_CALLS.load(Relaxed),
    });
    println!("{counts}");
    results.into_iter().collect()
}
