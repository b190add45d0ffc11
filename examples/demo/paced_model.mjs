// A Chat Completions server that recites a script word by word, at about a real model's pace.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

/** @typedef {{text?: string, calls?: {tool: string, args: object}[]}} Reply */

/** Listens on loopback, and gives its base URL. @param {URL} file */
export async function pacedModel(file) {
  /** @type {Reply[]} */
  const script = JSON.parse(readFileSync(file, 'utf8').replace(/^\/\/.*/, ''));
  const server = createServer(async (request, response) => {
    const { messages } = /** @type {{messages: {role: string}[]}} */ (await json(request));
    const step = messages.filter((message) => message.role === 'assistant').length;
    const { text = '', calls = [] } = script[step] ?? { text: 'My script ends here. Give the server a real model to go on.' };
    const send = (/** @type {object} */ choice) => response.write(`data: ${JSON.stringify({ choices: [choice] })}\n\n`);

    response.writeHead(200, { 'content-type': 'text/event-stream' });
    await sleep(400);
    for (const content of text.split(/(?<= )/)) {
      send({ delta: { content } });
      await sleep(40);
    }
    const toolCalls = calls.map(({ tool, args }, index) =>
      ({ index, id: `call_${step}_${index}`, function: { name: tool, arguments: JSON.stringify(args) } }));
    send({ delta: { tool_calls: toolCalls }, finish_reason: calls.length > 0 ? 'tool_calls' : 'stop' });
    response.end('data: [DONE]\n\n');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return `http://127.0.0.1:${/** @type {import('node:net').AddressInfo} */ (server.address()).port}/v1`;
}
