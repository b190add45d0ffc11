// Images through the built command: tenter run, acp and serve.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { describe, test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { headers, ofType, program, until } from '../fleet/fleet.mjs';
import { startModel } from '../fleet/model.mjs';
import { Editor, folders } from '../support/editor.mjs';
import { lookup, serve } from './hosted.mjs';

const schema = process.env.ACP_SCHEMA && await import('../support/acp_schema.mjs');
const sample = (name) => fileURLToPath(new URL(`../data/images/${name}`, import.meta.url));
const [png, gif] = ['small.png', 'small.gif'].map((name) => readFileSync(sample(name), 'base64'));
const lastImages = (model) => model.requests.at(-1).body.messages
  .flatMap(({ content }) => (Array.isArray(content) ? content : []))
  .flatMap((part) => part.image_url?.url.split(',')[1] ?? []);

async function modelFor(t) {
  const model = await startModel({});
  t.after(() => model.close());
  return [model, ['--model', 'openai:m', '--base-url', model.urlFor('n')]];
}

describe('images', { concurrency: 2 }, () => {
  test('tenter run takes them, and a later run still has them', async (t) => {
    const { cwd, env } = folders(t);
    const [model, flags] = await modelFor(t);
    const run = (...args) => {
      const running = promisify(execFile)(program, ['run', ...flags, ...args], { cwd, env });
      running.child.stdin.end();
      return running;
    };
    await run('--image', sample('small.png'), 'Look.');
    await run('--continue', '--image', sample('small.gif'));
    assert.deepEqual(lastImages(model), [png, gif]);
    await assert.rejects(run('--image', 'none.png', 'Look.'), { code: 2, stderr: /none\.png: No such file/ });
    await assert.rejects(run('--image', fileURLToPath(import.meta.url), 'Look.'), { code: 2, stderr: /no PNG/ });
    assert.equal(model.requests.length, 2);
  });

  test('an editor sends them, and gets them back with the session', async (t) => {
    const { cwd, env } = folders(t);
    const [model, flags] = await modelFor(t);
    const editor = new Editor(env, flags);
    t.after(() => editor.leave());
    const sessionId = await editor.open(cwd);
    await editor.prompt(sessionId, { type: 'image', mimeType: 'image/png', data: png }, { type: 'image', mimeType: 'image/png', data: 'QUJD' },
      { type: 'resource', resource: { uri: 'file:///a.gif', mimeType: 'image/gif', blob: gif } });
    assert.deepEqual(lastImages(model), [png, gif]);
    assert.match(editor.text(), /an image is left out: it is no PNG/);
    await editor.ask('session/load', { sessionId, cwd, mcpServers: [] });
    assert.deepEqual(editor.updates('user_message_chunk').flatMap(({ content }) => content.data ?? []), [png, gif]);
    assert.equal((await editor.ask('initialize', { protocolVersion: 1 })).agentCapabilities.promptCapabilities.image, true);
    schema?.validate(editor.traffic, ['agent']);
  });

  test('the server takes them in messages and in the results of client tools', async (t) => {
    const { node, model, create } = await serve(t);
    const session = await create({ client_tools: [lookup] });
    const post = (route, body) => node.ask(`POST /v1/sessions/${session.id}/${route}`, body);
    const bad = await post('messages', { text: 'a', images: [{ data: png }, { data: png.slice(0, 60) }] });
    assert.equal(bad.status, 400);
    assert.match(bad.body.error.message, /images\[1\]\.data: the image is damaged/);
    assert.equal((await post('messages', { images: Array(21).fill({ data: png }) })).status, 400);
    assert.equal((await post('messages', { text: 'x'.repeat(4_200_000) })).status, 413);
    for (const comment of ['/*"data":"*/', '//"data":"\n']) {
      const body = `{"a":${comment}[${'0,'.repeat(2_200_000)}0]}`;
      assert.equal((await fetch(`${node.url}/v1/sessions/${session.id}/messages`, { method: 'POST', headers, body })).status, 413);
    }

    const text = JSON.stringify({ tag: 'a', steps: [['lookup', { order: '1' }]] });
    assert.equal((await post('messages', { text, images: [{ data: png, media_type: 'image/png' }] })).status, 202);
    const [{ call_id }] = await until(async () => (await node.call(`GET /v1/sessions/${session.id}`)).pending_calls);
    assert.equal((await post('tool_results', { call_id, images: [{ data: gif + '\n'.repeat(2_200_000) }] })).status, 200);
    const events = await node.finish(session);
    assert.deepEqual(lastImages(model), [png, gif]);
    assert.deepEqual(['run_started', 'tool_finished'].map((type) => ofType(events, type)[0].images[0].media_type), ['image/png', 'image/gif']);
    assert.ok(!JSON.stringify(events).includes(png));
  });

  test('the routes under /anthropic take image blocks', async (t) => {
    const { node, model } = await serve(t);
    const post = (route, body) => node.call(`POST /anthropic/v1/${route}`, body);
    const agent = await post('agents', { name: 'a', model: 'claude-opus-5-6' });
    const environment = await post('environments', { name: 'e' });
    const image = (data) => ({ type: 'image', source: { type: 'base64', media_type: 'image/png', data } });
    const session = await post('sessions', {
      agent: agent.id,
      environment_id: environment.id,
      initial_events: [{ type: 'user.message', content: [{ type: 'text', text: '{"tag":"a"}' }, image(png)] }],
    });
    const { data: [sent] } = await post(`sessions/${session.id}/events`, { events: [{ type: 'user.message', content: [image(gif)] }] });
    await until(() => model.requests.length === 2);
    assert.deepEqual(lastImages(model), [png, gif]);
    const { data: events } = await node.call(`GET /anthropic/v1/sessions/${session.id}/events`);
    assert.deepEqual(events.find(({ id }) => id === sent.id).content, sent.content);
  });
});
