// A scripted model that speaks Chat Completions and Messages, and follows the plan in a prompt.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

const textOf = (content) => (Array.isArray(content) ? content.map((block) => block.text ?? '').join('') : content ?? '');

function resultsIn({ role, content }) {
  if (role === 'tool') return [textOf(content)];
  return Array.isArray(content) ? content.filter(({ type }) => type === 'tool_result').map((block) => textOf(block.content)) : [];
}

/**
 * A plan is `{"steps": […]}`, where a step is a list of calls, each a tool's name and its arguments; or "hang"; or
 * "fail". The answer repeats the results. Any other prompt is repeated. Every reply numbers its calls from 0.
 */
function replyTo(messages) {
  const start = messages.findLastIndex(({ role, content }) => role === 'user' && textOf(content));
  const { content } = messages[start];
  const prompt = Array.isArray(content) ? content.at(-1).text : content;
  const since = messages.slice(start + 1);
  if (!prompt.startsWith('{')) return { pieces: ['You said: ', prompt], calls: [] };
  const step = JSON.parse(prompt).steps[since.filter(({ role }) => role === 'assistant').length];
  if (!step) return { pieces: ['Results: ', since.flatMap(resultsIn).join(' | ')], calls: [] };
  if (typeof step === 'string') return { pieces: ['Let me think'], calls: [], trouble: step };
  return { pieces: [], calls: step.map(([name, input], i) => ({ id: `call${i}`, name, input: JSON.stringify(input) })) };
}

function* chatChunks({ pieces, calls, trouble }) {
  for (const content of pieces) yield { choices: [{ index: 0, delta: { content } }] };
  if (trouble) return;
  for (const [index, { id, name, input }] of calls.entries()) {
    yield { choices: [{ index: 0, delta: { tool_calls: [{ index, id, type: 'function', function: { name, arguments: input } }] } }] };
  }
  yield {
    choices: [{ index: 0, delta: {}, finish_reason: calls.length ? 'tool_calls' : 'stop' }],
    usage: { prompt_tokens: 90, completion_tokens: 10 },
  };
}

function* messagesChunks({ pieces, calls, trouble }) {
  yield { type: 'message_start', message: { role: 'assistant', content: [], usage: { input_tokens: 90, output_tokens: 0 } } };
  const blocks = calls.map(({ id, name, input }) => [
    { type: 'tool_use', id, name, input: {} }, [{ type: 'input_json_delta', partial_json: input }]]);
  if (pieces.length) blocks.push([{ type: 'text', text: '' }, pieces.map((text) => ({ type: 'text_delta', text }))]);
  for (const [index, [block, deltas]] of blocks.entries()) {
    yield { type: 'content_block_start', index, content_block: block };
    for (const delta of deltas) yield { type: 'content_block_delta', index, delta };
    if (trouble) return;
    yield { type: 'content_block_stop', index };
  }
  yield { type: 'message_delta', delta: { stop_reason: calls.length ? 'tool_use' : 'end_turn' }, usage: { output_tokens: 10 } };
  yield { type: 'message_stop' };
}

export async function startModel() {
  const requests = [];
  const server = createServer(async (request, response) => {
    if (request.method === 'GET') return void response.end('reached');
    const body = await json(request).catch(() => null);
    if (!body) return;
    requests.push(body);
    const reply = replyTo(body.messages);
    if (reply.trouble === 'fail') return void response.writeHead(401).end('{"error": {"message": "no credit"}}');
    const isChat = request.url.endsWith('/chat/completions');
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    for (const chunk of isChat ? chatChunks(reply) : messagesChunks(reply)) {
      response.write(`${isChat ? '' : `event: ${chunk.type}\n`}data: ${JSON.stringify(chunk)}\n\n`);
    }
    if (!reply.trouble) response.end(isChat ? 'data: [DONE]\n\n' : '');
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  return {
    requests,
    port: server.address().port,
    close() {
      server.close();
      server.closeAllConnections();
    },
  };
}
