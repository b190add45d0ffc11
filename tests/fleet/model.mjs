// A Chat Completions server that follows the plan in a prompt, and notes which node asked.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

/**
 * A prompt is JSON: `steps`, each a command, a pair of a tool and its arguments, a list of such pairs, or `{ say }`;
 * `answer`, in pieces; and `pause`, the milliseconds before each piece; `callId`, for all calls. The answer ends with what the user has said since.
 */
function replyTo(sent, usual) {
  const messages = sent.map(({ role, content }) => ({ role, content: Array.isArray(content) ? content.map(({ text }) => text).join('') : content }));
  const start = messages.findLastIndex(({ role, content }) => role === 'user' && (usual || content.includes('{"tag"')));
  const { content } = messages[start];
  const plan = usual ?? JSON.parse(content.slice(content.indexOf('{"tag"')).split('\n')[0]);
  const since = messages.slice(start + 1);
  const step = plan.steps?.[since.filter(({ role }) => role === 'assistant').length];
  if (!step) {
    const steering = since.filter(({ role }) => role === 'user').map((message) => message.content);
    return { plan, deltas: [...plan.answer ?? ['done'], ...steering].map((text) => ({ content: text })), finish: 'stop' };
  }
  if (step.say) return { plan, deltas: [{ content: step.say }], finish: 'stop' };
  const pairs = Array.isArray(step[0]) ? step : [typeof step === 'string' ? ['run_command', { command: step }] : step];
  const calls = pairs.map(([name, args], index) => (
    { index, id: plan.callId ?? `call${messages.length + index}`, type: 'function', function: { name, arguments: typeof args === 'string' ? args : JSON.stringify(args) } }));
  return { plan, deltas: [{ tool_calls: calls }], finish: 'tool_calls' };
}

/** With a `usual` plan, prompts are ordinary text. */
export async function startModel(usual) {
  const requests = [];
  const server = createServer(async (request, response) => {
    const body = await json(request).catch(() => null);
    if (!body) return;
    const { plan, deltas, finish } = replyTo(body.messages, usual);
    requests.push({ node: request.url.split('/')[1], tag: plan.tag, time: performance.now(), body });
    const send = (chunk) => response.write(`data: ${JSON.stringify(chunk)}\n\n`);
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    for (const delta of deltas) {
      if (plan.pause) await sleep(plan.pause, null, { ref: false });
      send({ choices: [{ index: 0, delta }] });
    }
    send({ choices: [{ index: 0, delta: {}, finish_reason: finish }], usage: { prompt_tokens: 90, completion_tokens: 10 } });
    response.end('data: [DONE]\n\n');
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  return {
    requests,
    urlFor: (node) => `http://127.0.0.1:${server.address().port}/${node}/v1`,
    nodesOf: (tag) => requests.filter((request) => request.tag === tag).map(({ node }) => node),
    bodiesOf: (tag) => requests.filter((request) => request.tag === tag).map(({ body }) => body),
    close() {
      server.close();
      server.closeAllConnections();
    },
  };
}
