// A model that takes sessions through their scripts and checks each result. It speaks Chat Completions and Messages.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

const WORDS = ['I will', ' take', ' the next', ' step', ' now.'];

const textOf = (content) => (typeof content === 'string' ? content : (content ?? []).map((part) => part.text ?? '').join('\n'));

const CHAT = {
  resultOf: (messages, id) => textOf(messages.findLast((message) => message.tool_call_id === id)?.content),

  reply(call) {
    const calls = call ? [{ tool_calls: [{ index: 0, id: call.id, type: 'function', function: { name: call.name, arguments: call.input } }] }] : [];
    const chunks = [
      ...[...WORDS.map((content) => ({ content })), ...calls].map((delta) => ({ choices: [{ index: 0, delta }] })),
      { choices: [{ index: 0, delta: {}, finish_reason: call ? 'tool_calls' : 'stop' }], usage: { prompt_tokens: 90, completion_tokens: 10 } },
    ];
    return `${chunks.map((chunk) => `data: ${JSON.stringify(chunk)}\n\n`).join('')}data: [DONE]\n\n`;
  },
};

const MESSAGES = {
  resultOf: (messages, id) => textOf(messages.flatMap(({ content }) => content).findLast((part) => part.tool_use_id === id)?.content),

  reply(call, model) {
    const block = (index, start, deltas) => [
      { type: 'content_block_start', index, content_block: start },
      ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
      { type: 'content_block_stop', index },
    ];
    return [
      { type: 'message_start', message: { id: `msg_${call?.id}`, type: 'message', role: 'assistant', model, content: [], usage: { input_tokens: 90, output_tokens: 1 } } },
      ...block(0, { type: 'text', text: '' }, WORDS.map((text) => ({ type: 'text_delta', text }))),
      ...call ? block(1, { type: 'tool_use', id: call.id, name: call.name, input: {} }, [{ type: 'input_json_delta', partial_json: call.input }]) : [],
      { type: 'message_delta', delta: { stop_reason: call ? 'tool_use' : 'end_turn' }, usage: { output_tokens: 10 } },
      { type: 'message_stop' },
    ].map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join('');
  },
};

/** One session's way through its steps. */
class Run {
  /** For each step, the milliseconds from the model's call to its result. */
  times = [];
  #isFinished = false;
  #failure;
  #last;

  constructor(prompt, steps, { tools, thinkMs = 0 }) {
    Object.assign(this, { prompt, steps, tools, thinkMs });
  }

  /** Gives the next call, or nothing at the end or after a wrong result. */
  async next(resultOf) {
    if (this.#last) this.#checkResult(resultOf(this.#last.id));
    if (this.thinkMs) await sleep(this.thinkMs);
    const { value: step } = this.#failure ? {} : await this.steps.next();
    this.#isFinished = !step;
    this.#last = step && { step, id: `call_${this.times.length}`, start: performance.now() };
    if (!step) return undefined;
    const [name, input] = this.tools[step.kind](step);
    return { id: this.#last.id, name, input: JSON.stringify(input) };
  }

  #checkResult(result) {
    const { step, start } = this.#last;
    this.times.push(performance.now() - start);
    try {
      step.check(result);
    } catch (cause) {
      this.#failure = new Error(`${JSON.stringify(step)} had a wrong result: ${result.slice(0, 1000)}`, { cause });
    }
  }

  /** Throws unless every step was taken, with the right result. */
  verify() {
    if (this.#failure) throw this.#failure;
    if (!this.#isFinished) throw new Error(`the session ended after ${this.times.length} steps`);
  }
}

/** Gives what `work` makes of a fresh model. */
export async function withModel(work) {
  const runs = [];
  const server = createServer(async (request, response) => {
    const api = { '/v1/chat/completions': CHAT, '/v1/messages': MESSAGES }[request.url.split('?')[0]];
    const body = api && await json(request).catch(() => null);
    if (!body) return response.writeHead(404).end();
    // A request without tools is on the side, such as for a title.
    const prompt = body.tools?.length > 0 && textOf(body.messages.find(({ role }) => role === 'user').content);
    const call = await runs[/Follow script (\d+)/.exec(prompt)?.[1]]?.next((id) => api.resultOf(body.messages, id));
    return response.writeHead(200, { 'content-type': 'text/event-stream' }).end(api.reply(call, body.model));
  }).listen({ port: 0, host: '127.0.0.1', backlog: 4096 });
  server.keepAliveTimeout = 0;
  await once(server, 'listening');
  try {
    return await work({
      url: `http://127.0.0.1:${server.address().port}/v1`,
      /** `tools` turns each kind of step into a tool's name and arguments. Send the run's `prompt` to the agent. */
      expect: (steps, options) => runs[runs.push(new Run(`Follow script ${runs.length}.`, steps, options)) - 1],
    });
  } finally {
    server.close();
    server.closeAllConnections();
  }
}
