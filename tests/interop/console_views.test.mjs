// Drives the console's timeline, approvals, files, audit and hooks in headless Chromium, on the built tenter serve.
// Run by ./dev interop. The screenshots go to build/screenshots.
/* global document, getSelection, innerWidth */
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { copyFileSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { after, before, describe, test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { lookup, serve } from '../app/hosted.mjs';
import { contentOf, headers, ofType, program, prompt } from '../fleet/fleet.mjs';

const root = fileURLToPath(new URL('../..', import.meta.url));
const { chromium } = createRequire(`${root}build/interop/`)('playwright-core');
const MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script>';
const PNG = `${root}tests/data/images/small.png`;
const [WIDE, PHONE] = [{ width: 1280, height: 900 }, { width: 360, height: 740 }];
const GUARDS = ['licences', 'owners', 'secrets'].map((subject) => `company-policy-guard-for-every-repository-${subject}.sh`);

const write = (path, content = `${path}\n`) => ['write_file', { path, content }];
const spawn = (tag, plan) => ['spawn_agent', { prompt: prompt(tag, plan) }];
const see = (within, text) => within.getByText(text).first().waitFor();
const press = (within, name) => within.getByRole('button', { name, exact: true }).press('Enter');
const step = (page, number) => page.getByLabel(`Step ${number}`, { exact: true });
const shoot = (page, name) => page.screenshot({ path: `${root}build/screenshots/views-${name}.png` });

let browser, node, fleet, site;
const endings = [];
const suite = { after: (ending) => endings.push(ending) };

function hookSettings(folder) {
  const script = (name, text, more) => {
    writeFileSync(`${folder}/${name}`, `#!/bin/sh\n${text}\n`, { mode: 0o755 });
    return { type: 'command', command: `${folder}/${name}`, ...more };
  };
  const ask = `echo '{"hookSpecificOutput": {"hookEventName": "PreConnect", "permissionDecision": "ask"}}'`;
  return {
    PreToolUse: [
      { matcher: 'list_files', hooks: GUARDS.map((name, index) => script(name, `exit ${index === 1 ? 1 : 0}`, { onFailure: 'continue' })) },
      { matcher: 'search', hooks: [script('trial.sh', 'echo "No searching." >&2; exit 2', { shadow: true })] },
    ],
    PreConnect: [{ hooks: [script('hosts.sh', ask)] }],
  };
}

before(async () => {
  const folder = mkdtempSync(`${tmpdir()}/tenter-hooks-`);
  suite.after(() => rmSync(folder, { recursive: true }));
  site = createServer((request, response) => response.end('A page.')).listen(0, '127.0.0.1');
  await once(site, 'listening');
  suite.after(() => site.close());
  ({ node, fleet } = await serve(suite, {
    permissions: { defaultMode: 'bypassPermissions', ask: ['Edit(ask/**)'], allow: ['WebFetch(domain:localhost)'] },
    protect: [{ path: 'locked.txt' }],
    hooks: hookSettings(folder),
  }));
  browser = await chromium.launch({
    executablePath: execFileSync('sh', ['-c', 'command -v chromium'], { encoding: 'utf8' }).trim(),
    args: ['--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1', '--disable-gpu'],
  });
});

after(async () => {
  await browser?.close();
  await Promise.all(endings.map((ending) => ending()));
});

/** A tab of its own, which must break no policy, run no markup and ask nothing of another server. */
async function open(t, address, { key = headers.authorization.split(' ')[1], url = node.url, viewport = WIDE, colorScheme } = {}) {
  const page = await browser.newPage({ viewport, colorScheme });
  const complaints = [];
  page.setDefaultTimeout(60_000);
  page.on('pageerror', (error) => complaints.push(error.message));
  page.on('console', (line) => line.type() === 'error' && !/status of 40[04]/.test(line.text()) && complaints.push(line.text()));
  page.on('request', (request) => request.url().startsWith(url) || complaints.push(request.url()));
  t.after(async () => {
    const [title, injected] = [await page.title(), await page.locator('main img, main script, main svg, iframe').count()];
    await page.close();
    assert.deepEqual([complaints, title === '1', injected], [[], false, 0]);
  });
  await page.goto(`${url}/#key=${key}`);
  await page.locator('#shell').waitFor();
  await page.goto(`${url}/#/${address}`);
  return page;
}

async function keyWith(role) {
  const key = execFileSync(program, ['keys', 'create', '--keys', `${fleet.folder}/keys.json`, '--tenant', 'default', '--name', role, '--role', role],
    { encoding: 'utf8', stdio: 'pipe' }).trim();
  while ((await node.ask('GET /v1/key', undefined, { more: { authorization: `Bearer ${key}` } })).status !== 200);
  return key;
}

async function begin(tag, steps, files = {}, agent = undefined) {
  const session = await node.call('POST /v1/sessions', { agent });
  for (const [path, content] of Object.entries(files)) writeFileSync(`${session.workspace}/${path}`, content);
  await node.send(session, prompt(tag, { steps }));
  return session;
}

async function run(...how) {
  const session = await begin(...how);
  await node.finish(session);
  return node.awaitStatus(session, 'idle');
}

/** Takes a screenshot at each width, and fails if the page runs over a phone's edge. */
async function checkWidths(page, name) {
  await shoot(page, name);
  await page.setViewportSize(PHONE);
  await shoot(page, `${name}-phone`);
  assert.deepEqual(await page.evaluate(() => [...document.querySelectorAll('main, main .scroll, dialog')]
    .filter((part) => part.scrollWidth > part.clientWidth || part.getBoundingClientRect().right > innerWidth).map((part) => part.className)), []);
  await page.setViewportSize(WIDE);
}

describe('the timeline', { concurrency: 2 }, () => {
  test('pending changes are a diff, Enter in Reason refuses them, and rejected changes are named', async (t) => {
    const session = await begin('changes', ['sh plant.sh', 'sh lock.sh'],
      { 'plant.sh': `echo '${MARKUP}' > .envrc`, 'lock.sh': 'echo x > locked.txt; echo y > free.txt' });
    const page = await open(t, `sessions/${session.id}`);
    await see(step(page, 1).locator('.added'), MARKUP);
    await see(step(page, 1), 'Allow keeps these changes');
    await checkWidths(page, 'pending');
    await page.getByLabel('Reason').press('Enter');
    assert.equal(await page.locator(':focus').textContent(), 'Deny');
    await page.getByLabel('Reason').fill('Not that file.');
    await page.keyboard.press('Enter');
    await see(step(page, 2), '1 change rejected');
    assert.match(ofType(await node.finish(session), 'tool_finished')[0].result, /Not that file\./);
    assert(!existsSync(`${session.workspace}/.envrc`));
    await step(page, 2).locator('summary').press('Enter');
    await see(step(page, 2).locator('.facts'), 'locked.txt');
    await see(step(page, 2).locator('.diff'), 'free.txt');
  });

  test('a question about a host is answered in the inbox, and the call lists its connection', async (t) => {
    const host = `localhost:${site.address().port}`;
    const session = await begin('fetch', [['web_fetch', { url: `http://${host}/` }]]);
    const page = await open(t, 'approvals', { colorScheme: 'dark' });
    const card = page.locator('article', { hasText: `it connects to ${host}` });
    await see(card, 'Allow holds for the rest of the session');
    await checkWidths(page, 'inbox');
    await press(card, 'Allow');
    const [call] = ofType(await node.finish(session), 'tool_finished');
    assert.deepEqual([call.connections.map(({ decision }) => decision), call.hooks.some(({ name }) => name === 'hosts.sh')], [['allow'], true]);
    const settled = page.locator('article.settled', { hasText: host });
    await see(settled, 'Allowed by ');
    await checkWidths(page, 'answered');
    assert((await settled.boundingBox()).height < 80);
    await settled.getByRole('link').press('Enter');
    await see(step(page, 1), '1 host');
    await step(page, 1).locator('summary').press('Enter');
    await see(step(page, 1).locator('.facts'), host);
    await see(step(page, 1).locator('.facts'), 'allowed');
    await see(step(page, 1).locator('.facts'), `it connects to ${host}`);
  });

  test('the calls of subagents stand under the call that started them, where their approvals are answered', async (t) => {
    const session = await begin('tree', [[spawn('a', { steps: [spawn('b', { steps: [write('ask/deep')] })] }), spawn('c', { steps: [write('beside')] })]]);
    const page = await open(t, `sessions/${session.id}`);
    const [first, second] = [0, 1].map((index) => step(page, 1).locator('> .call-tree').nth(index));
    await see(first.locator('.subagent .subagent'), 'The subagent general-purpose needs approval');
    await see(second.locator('.subagent'), 'beside');
    assert.equal(await first.locator('.subagent').getByText('beside').count(), 0);
    await checkWidths(page, 'subagents');
    await press(first, 'Allow');
    await node.finish(session);
    assert.equal(contentOf(`${session.workspace}/ask/deep`), 'ask/deep\n');
  });

  test('a question takes an option or words, and a client tool is seen to wait', async (t) => {
    const ask = (question, options) => ['ask_user', { question, options }];
    const session = await begin('ask', [ask('Which colour?', ['Red', MARKUP]), ask('Why?'), ['lookup', { order: '7' }]], {}, { client_tools: [lookup] });
    const page = await open(t, `sessions/${session.id}`);
    await see(page.locator('.approval'), 'Which colour?');
    await checkWidths(page, 'question');
    await press(page, MARKUP);
    await step(page, 2).getByLabel('Answer').fill('It is calm.');
    await page.keyboard.press('Enter');
    await see(step(page, 3), 'waiting for client');
    const [{ call_id: id }] = (await node.awaitStatus(session, 'waiting')).pending_calls;
    await node.call(`POST /v1/sessions/${session.id}/tool_results`, { call_id: id, text: 'Shipped.' });
    await step(page, 3).locator('.pill.ok').waitFor();
    assert.deepEqual(ofType(await node.finish(session), 'tool_finished').map(({ result }) => result),
      [`The user answered: ${MARKUP}`, 'The user answered: It is calm.', 'Shipped.']);
  });

  test('the images of a prompt and of a result are drawn', async (t) => {
    const session = await node.begin();
    copyFileSync(PNG, `${session.workspace}/a.png`);
    await node.call(`POST /v1/sessions/${session.id}/messages`,
      { text: prompt('image', { steps: [['read_file', { path: 'a.png' }]] }), images: [{ data: readFileSync(PNG, 'base64') }] });
    const page = await open(t, `sessions/${session.id}`);
    await step(page, 1).locator('summary', { hasText: '1 image' }).press('Enter');
    await page.waitForFunction(() => [...document.querySelectorAll('canvas')].filter((canvas) => canvas.toDataURL() !==
      Object.assign(document.createElement('canvas'), { width: canvas.width, height: canvas.height }).toDataURL()).length === 2);
    await checkWidths(page, 'images');
  });

  test('a compaction is noted between its steps', async (t) => {
    const small = await serve(t, { permissions: { defaultMode: 'bypassPermissions' } }, { 'context-tokens': 8000 });
    const { session, events } = await small.run(undefined, 'long', { steps: ['seq 10000 15000'] });
    const [{ tokens_before: tokens }] = ofType(events, 'compacted');
    const page = await open(t, `sessions/${session.id}`, { url: small.node.url });
    await see(page.getByRole('log'), `Compacted from about ${tokens.toLocaleString('en')} to`);
    await page.goto('about:blank'); // Before its server stops.
  });

  test('a failed guard is not green, and a shadow hook says what it would have done', async (t) => {
    const session = await run('guards', [['list_files', {}], ['search', { pattern: 'needle' }]]);
    const page = await open(t, `sessions/${session.id}`);
    await see(step(page, 1).locator('summary'), 'hook failed');
    await see(step(page, 1), `The hook ${GUARDS[1]} failed`);
    assert.equal(await step(page, 1).locator('.pill.ok').count(), 0);
    await step(page, 1).locator('summary').press('Enter');
    for (const name of GUARDS) assert(await step(page, 1).locator('.bars code', { hasText: name }).evaluate((cell) => cell.scrollWidth <= cell.clientWidth));
    await see(step(page, 2), 'shadow: would stop');
    await see(step(page, 2), 'The shadow hook trial.sh would have stopped this: No searching.');
    await step(page, 2).locator('.pill.ok').waitFor();
    await checkWidths(page, 'guards');
  });

  test('undone steps say so, and what was left alone stays on the page', async (t) => {
    const session = await run('undo', [...['a', 'b', 'c'].map((name) => write(name)), 'sleep 0']);
    writeFileSync(`${session.workspace}/c`, 'mine');
    const page = await open(t, `sessions/${session.id}`);
    const statuses = () => page.locator('.call > summary .pill:last-child').allTextContents();
    await step(page, 3).locator('summary').press('Enter');
    await press(step(page, 3), 'Undo from here');
    await see(page.getByRole('log'), 'The undo changed no file.');
    await see(page.getByRole('log'), 'Left alone: c');
    await step(page, 2).locator('summary').press('Enter');
    await press(step(page, 2), 'Undo from here');
    await see(step(page, 2), 'undone');
    await page.reload();
    await see(page.getByRole('log'), 'Left alone: c (someone else has changed it since).');
    assert.deepEqual(await statuses(), ['ok', 'undone', 'left alone', 'ok']);
    await see(page.getByRole('log'), 'The user undid some of the changes');
    await checkWidths(page, 'undo');
    await node.call(`POST /v1/sessions/${session.id}/undo`, { redo: true });
    await see(page.getByRole('log'), 'took back the last undo');
    assert.deepEqual(await statuses(), ['ok', 'ok', 'ok', 'ok']);
  });

  test('a long diff names every file, and leads to every line', async (t) => {
    const session = await run('diff', ['sh make.sh'], { 'make.sh': 'seq 5000 > a.txt; echo last > "z é.txt"', 'z é.txt': 'last\r\n' });
    const page = await open(t, `sessions/${session.id}`);
    await step(page, 1).locator('summary').press('Enter');
    await page.locator('.file summary', { hasText: 'z é.txt' }).press('Enter');
    await see(page.locator('.file').last().locator('.removed'), '-last\\u{d}');
    await checkWidths(page, 'diff');
    for (const left of ['3,001', '1,001']) await page.locator('.more', { hasText: `${left} lines left` }).press('Enter');
    assert.equal(await page.locator('.added[data-number="5000"]').textContent(), '+5000');
  });

  test('a step is reached by its number, and by its address', async (t) => {
    const session = await run('steps', Array(30).fill(['read_file', { path: 'a' }]), { a: 'a' });
    const page = await open(t, `sessions/${session.id}`);
    const isAtTop = (number) => page.waitForFunction((label) => {
      const top = (part) => part?.getBoundingClientRect().top;
      const place = document.querySelector(`[aria-label="${label}"]`);
      return Math.abs(top(place) - top(place?.closest('.scroll'))) < 40 && place.contains(document.activeElement);
    }, `Step ${number}`);
    await step(page, 31).waitFor();
    await page.getByLabel('Go to step').fill('99');
    await page.keyboard.press('Enter');
    await see(page, 'Choose a step from 1 to 31.');
    await page.keyboard.type('7\n');
    await isAtTop(7);
    await page.reload();
    await isAtTop(7);
  });
});

describe('files', () => {
  test('a workspace is browsed, read as text, downloaded and added to', async (t) => {
    const session = await node.begin();
    const folder = `${session.workspace}/my #1 folder`;
    mkdirSync(folder);
    for (let number = 1000; number <= 1500; number++) writeFileSync(`${folder}/${number}`, '');
    const svg = `<svg xmlns="http://www.w3.org/2000/svg" onload="document.title=1">${MARKUP}</svg>`;
    for (const name of ['page.html', 'disguised.png']) writeFileSync(`${session.workspace}/${name}`, svg);
    writeFileSync(`${session.workspace}/huge.log`, 'line\n'.repeat(1e6));
    copyFileSync(PNG, `${session.workspace}/real.png`);
    const page = await open(t, `sessions/${session.id}`);
    await press(page, 'Files');
    const panel = page.getByRole('dialog', { name: 'Files' });
    const enter = (name) => panel.locator('.entry', { hasText: name }).press('Enter');
    await see(panel, 'real.png');
    await checkWidths(page, 'files');

    for (const [name, shown] of [['disguised.png', svg], ['huge.log', 'the first 1.0 MiB'], ['real.png'], ['page.html', svg]]) {
      await enter(name);
      await (shown ? see(panel, shown) : panel.getByRole('img', { name }).waitFor());
      if (name === 'page.html') break;
      await press(panel, 'Workspace');
      await panel.locator(`.entry:focus[value="${name}"]`).waitFor();
    }
    const [download] = await Promise.all([page.waitForEvent('download'), press(panel, 'Download')]);
    assert.deepEqual([download.suggestedFilename(), contentOf(await download.path())], ['page.html', svg]);

    await press(panel, 'Workspace');
    await enter('my #1 folder');
    await panel.locator('.more').press('Enter');
    await panel.locator('.entry:focus', { hasText: '1500' }).waitFor();
    page.once('dialog', (dialog) => dialog.dismiss());
    await panel.locator('input').setInputFiles(['1000', 'new?.txt'].map((name) => ({ name, mimeType: 'text/plain', buffer: Buffer.from('sent') })));
    await see(panel, 'Uploaded 1 file.');
    assert.deepEqual(['1000', 'new?.txt'].map((name) => contentOf(`${folder}/${name}`)), ['', 'sent']);
    await page.keyboard.press('Escape');
    await page.locator('button:focus', { hasText: 'Files' }).waitFor();
  });
});

describe('the audit', () => {
  test('its filters and its page are in the address, and a result leads to its call', async (t) => {
    const session = await run('audit', [write('found/1', MARKUP), write('found/2'), spawn('child', { steps: [write('found/3')] })]);
    const page = await open(t, 'audit?limit=2');
    const results = page.locator('.results a');
    await page.getByLabel('Path').fill('found/**');
    await page.getByLabel('Outcome').selectOption('ok');
    await page.getByLabel('Since').fill('1h');
    await page.keyboard.press('Enter');
    await page.waitForURL(/audit\?outcome=ok&path=found.*since=1h/);
    await page.locator('[name=since]:focus').waitFor();
    await see(results, 'found/2');
    await checkWidths(page, 'audit');
    await page.getByRole('link', { name: 'Older' }).press('Enter');
    await see(results, 'found/1');
    await page.reload();
    await see(results, 'found/1');
    assert.deepEqual([await results.count(), await page.getByLabel('Path').inputValue()], [1, 'found/**']);
    await page.goBack();
    await results.filter({ hasText: 'found/3' }).press('Enter');
    await step(page, 3).locator('.subagent summary:focus', { hasText: 'found/3' }).waitFor();
    assert(page.url().includes(session.id));
  });

  test('each filter reaches the server, and no match or a bad filter is explained', async (t) => {
    const page = await open(t, 'audit');
    const filters = { text: MARKUP, tool: 'none', path: 'a&b', host: 'localhost', decided_by: 'nobody', hook: 'trial.sh', since: '2d', until: '1d' };
    for (const [name, value] of Object.entries(filters)) await page.locator(`main [name=${name}]`).fill(value);
    const [request] = await Promise.all([page.waitForRequest(/v1\/audit\?text/), press(page.locator('main'), 'Search')]);
    assert.deepEqual(Object.fromEntries(new URL(request.url()).searchParams), { ...filters, limit: '50' });
    await see(page, 'No call matches these filters.');
    await page.getByLabel('Since').fill('lately');
    await page.keyboard.press('Enter');
    await see(page.locator('main .error'), 'lately');
  });
});

describe('the hooks', () => {
  before(() => run('hooks', [['list_files', {}], ['search', { pattern: 'needle' }]]));
  const cardOf = (page, name) => page.locator('article', { has: page.locator('.name', { hasText: name }) });

  test('their names are whole at any width, and a selection outlasts new figures', async (t) => {
    const page = await open(t, 'hooks');
    await see(page, 'The period covers');
    await see(page, 'since this node started, on');
    await checkWidths(page, 'hooks');
    for (const viewport of [PHONE, WIDE]) {
      await page.setViewportSize(viewport);
      for (const name of GUARDS)
        assert(await cardOf(page, name).locator('.name').evaluate((cell) => cell.clientWidth > 200 && cell.scrollWidth <= cell.clientWidth));
      assert.deepEqual(await page.locator('.figures > div, .axis > span').evaluateAll((cells) =>
        cells.filter((cell) => cell.scrollWidth > cell.clientWidth).map((cell) => cell.textContent)), []);
    }
    const card = cardOf(page, GUARDS[0]);
    const runs = card.getByLabel('Live on this node').locator('dd').first();
    const count = Number(await runs.textContent());
    await card.locator('.name').selectText();
    await run('again', [['list_files', {}]]);
    await see(runs, `${count + 1}`);
    assert.equal(await page.evaluate(() => getSelection().toString()), GUARDS[0]);
  });

  test('a report has its period, its errors and examples that lead to their steps', async (t) => {
    const page = await open(t, 'hooks', { key: await keyWith('approve'), colorScheme: 'dark' });
    await see(page, 'live figures take the role administer');
    await Promise.all([page.waitForRequest(/hooks\/report\?since=1h/), page.getByLabel('Period', { exact: true }).selectOption('1h')]);
    await see(cardOf(page, 'trial.sh'), 'Would stop');
    await cardOf(page, 'trial.sh').locator('summary').press('Enter');
    await see(cardOf(page, 'trial.sh'), 'No searching.');
    await see(cardOf(page, GUARDS[1]), 'log has the cause');
    await checkWidths(page, 'report');
    await cardOf(page, GUARDS[1]).getByRole('link').first().press('Enter');
    await page.locator('summary:focus', { hasText: 'hook failed' }).waitFor();
  });

  test('a key without a role is told what it cannot see', async (t) => {
    await node.awaitStatus(await begin('waits', [write('ask/a')]), 'waiting');
    const page = await open(t, 'hooks', { key: await keyWith('administer') });
    await see(page, 'This key cannot read the report');
    await cardOf(page, GUARDS[0]).waitFor();
    for (const address of ['approvals', 'audit']) {
      await page.goto(`${node.url}/#/${address}`);
      await see(page.locator('main .empty'), 'the role use or approve');
      assert.equal(await page.getByText('Nothing is waiting').count(), 0);
    }
  });
});
