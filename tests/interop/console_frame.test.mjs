// The console's list, header, stream, message box and keys, in headless Chromium, on servers and networks that fail.
// Run by ./dev interop. The screenshots go to build/screenshots.
/* global document */
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { createRequire } from 'node:module';
import { after, before, describe, test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { serve } from '../app/hosted.mjs';
import { headers, program, prompt, until } from '../fleet/fleet.mjs';

const root = fileURLToPath(new URL('../..', import.meta.url));
const { chromium } = createRequire(`${root}build/interop/`)('playwright-core');
const KEY = headers.authorization.split(' ')[1];
const PRICES = { prices: { 'openai:scripted': { input: 1000, output: 3000 } } };
const FAILS = { output_schema: { type: 'object' } };
const WAITS = { steps: ['touch receipt'] };
const WORDS = Array.from({ length: 6000 }, (_, i) => `w${i} `);
const BAD_GATEWAY = { status: 502, contentType: 'text/html', body: '<html><h1>502 Bad Gateway</h1></html>' };

let browser;
before(async () => {
  browser = await chromium.launch({
    executablePath: execFileSync('sh', ['-c', 'command -v chromium'], { encoding: 'utf8' }).trim(),
    args: ['--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1', '--disable-gpu'],
  });
});
after(() => browser?.close());

/** A server of its own, and a tab. */
async function open(t, settings, flags) {
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
  const complaints = [];
  page.setDefaultTimeout(60_000);
  page.on('pageerror', (error) => complaints.push(error.message));
  page.on('console', (line) => line.type() === 'error' && !line.text().includes('Failed to load') && complaints.push(line.text()));
  t.after(() => page.close());
  const server = await serve(t, settings, flags);
  t.after(() => assert.deepEqual(complaints, []));
  const { node, fleet, create } = server;
  const keys = (...args) => execFileSync(program, ['keys', ...args, '--keys', fleet.flags.keys, '--tenant', 'default'], { encoding: 'utf8', stdio: 'pipe' }).trim();
  return {
    ...server,
    page,
    keys,
    box: page.getByLabel('Send a message'),
    rows: page.locator('#sessions a'),
    see: (text, within = page) => within.getByText(text).first().waitFor(),
    shoot: (name) => page.screenshot({ path: `${root}build/screenshots/${name}.png` }),
    async start(words, plan, agent, more) {
      const session = await create(agent, more);
      await node.send(session, `${words}\n${prompt(words, plan)}`);
      return session;
    },
    async enter(session, key = KEY) {
      await page.goto(`${node.url}/#key=${key}`);
      await page.locator('#shell').waitFor();
      if (session) await page.goto(`${node.url}/#/sessions/${session.id}`);
    },
    async newKey(name, role) {
      const key = keys('create', '--name', name, '--role', role);
      await until(async () => (await node.ask('GET /v1/key', undefined, { more: { authorization: `Bearer ${key}` } })).status === 200);
      return key;
    },
    messagesOf: async ({ id }) => (await node.call(`GET /v1/sessions/${id}/messages`)).data,
  };
}

/** The next POST to such a path is handled so. */
function onNextPost(page, path, handle) {
  let isNext = true;
  return page.route(path, (route) => {
    if (!isNext || route.request().method() !== 'POST') return route.fallback();
    isNext = false;
    return handle(route);
  });
}

const loseAnswer = async (route) => {
  await route.fetch();
  await route.abort();
};

describe('the console', { concurrency: 4 }, () => {
  test('finds a failed session among 1,150, and lists them all, also after a reload', async (t) => {
    const { page, node, rows, see, shoot, start, enter } = await open(t, PRICES);
    const failed = await start('Übersetze die Rechnung', {}, FAILS);
    await node.finish(failed);
    for (let left = 1149; left > 0; left -= 100)
      await Promise.all(Array.from({ length: Math.min(left, 100) }, () => node.begin(undefined, 'idle')));
    await enter();
    await see('The newest 50');

    await page.getByLabel('Show sessions that are').selectOption('Failed');
    await see('1 found');
    assert.match(await rows.innerText(), /Übersetze die Rechnung[^]*failed[^]*(just now|min ago)/);
    await rows.click();
    await see('failed', page.locator('.top'));
    await see('schema', page.getByRole('log').locator('.error'));
    await page.locator('.top .error:not(:empty)').waitFor({ state: 'detached' });
    await shoot('failed');
    await page.getByLabel('Show sessions that are').selectOption('Running');
    await see('No session matches.');
    await page.getByLabel('Show sessions that are').selectOption('All');
    await page.locator('main').focus();
    await page.keyboard.type('sübersetze\n');
    await page.locator(`#sessions a[href$="${failed.id}"]:focus`).waitFor();
    await page.reload();
    await see('1 found');

    await page.getByLabel('Search sessions').fill('');
    for (const count of [50, 100, 200, 400, 800]) {
      await see(`The newest ${count}`, page.locator('#listed'));
      await page.locator('#more').press('Enter');
    }
    await see('1,150 sessions in all', page.locator('#listed'));
    await page.reload();
    await see('1,150 sessions in all', page.locator('#listed'));
    assert.equal(await rows.count(), 1150);
  });

  test('shows tokens and cost for a session and for the tenant, and fits a phone', async (t) => {
    const { page, node, rows, see, shoot, start, enter } = await open(t, PRICES);
    const session = await start('Round the totals of every invoice to whole cents', { steps: [['list_files', {}]] }, undefined, { workspace: 'billing' });
    await node.finish(session);
    await enter(session);
    await see('200 tokens', page.locator('.top'));
    await see('$0.24', page.locator('.top'));
    await see('$0.24', rows);
    await see('200 tokens', rows);
    await page.getByRole('link', { name: 'Usage' }).click();
    await page.getByRole('row', { name: /scripted 180 0 20 \$0\.24/ }).waitFor();
    await shoot('usage');

    await page.setViewportSize({ width: 360, height: 640 });
    const overflows = () => page.evaluate(() => [...document.querySelectorAll('html, nav, .top, .scroll, .bottom, .rows')]
      .filter((part) => part.scrollWidth > part.clientWidth).map((part) => part.className || part.tagName));
    const fits = async (name, part, share) => {
      await shoot(`phone-${name}`);
      assert.deepEqual(await overflows(), [], name);
      assert((await page.locator(part).boundingBox()).height > share * 640, name);
    };
    await fits('usage', 'main', 0.9);
    await page.getByRole('link', { name: 'Sessions' }).click();
    await fits('list', '#list', 0.9);
    await rows.click();
    await see('done', page.getByRole('log'));
    await page.getByRole('button', { name: 'Actions' }).waitFor();
    await fits('session', 'main > .scroll', 0.62);
    await page.getByRole('button', { name: 'Actions' }).click();
    await shoot('phone-actions');
    page.once('dialog', (dialog) => dialog.accept());
    await page.getByRole('button', { name: 'Delete' }).click();
    await see('There are no sessions yet.');
    await page.getByRole('link', { name: 'New session' }).click();
    await see('Start a session');
    await fits('new', 'main', 0.9);
    await page.getByRole('button', { name: 'Account' }).click();
    await page.getByRole('button', { name: 'Sign out' }).click();
    await page.getByLabel('Your key').waitFor();
  });

  test('neither loses nor doubles a message', async (t) => {
    const { page, node, box, see, shoot, start, enter, messagesOf } = await open(t);
    const session = await start('Write a receipt', WAITS);
    await node.awaitStatus(session, 'waiting');
    await enter(session);
    await page.getByLabel('While the agent works').selectOption('Queue');
    const queued = page.getByLabel('Queued messages');
    const onTheirWay = page.getByLabel('Messages on their way').getByRole('listitem');

    const lookUp = /messages\?idempotency_key=/;
    await page.route(lookUp, (route) => route.fulfill({ json: { data: [] } }));
    await onNextPost(page, '**/messages', loseAnswer);
    await box.pressSequentially('One.\n');
    await see('unconfirmed', onTheirWay);
    await shoot('not-confirmed');
    await page.reload();
    await page.getByRole('button', { name: 'Send again' }).click();
    await onTheirWay.waitFor({ state: 'detached' });

    await onNextPost(page, '**/messages', loseAnswer);
    await box.pressSequentially('Two.\n');
    await page.getByRole('button', { name: 'Edit' }).click();
    assert.equal(await box.inputValue(), 'Two.');
    await box.press('Enter');
    await onTheirWay.waitFor({ state: 'detached' });

    const held = new Promise((resolve) => onNextPost(page, '**/messages', resolve));
    await box.pressSequentially('Three.\nFour.\nFi');
    await (await held).continue();
    await see('Four.', queued);
    assert.equal(await box.inputValue(), 'Fi');
    await page.keyboard.press('Escape');
    await page.keyboard.press('a');
    await page.goBack();
    await box.waitFor();
    await page.reload();
    assert.equal(await box.inputValue(), 'Fi');

    assert.deepEqual((await messagesOf(session)).slice(1).map(({ text }) => text), ['One.', 'Two.', 'Three.', 'Four.']);
    await queued.getByRole('listitem').filter({ hasText: 'Three.' }).getByRole('button', { name: 'Withdraw' }).press('Enter');
    await see('cancelled', queued);
    assert.deepEqual((await messagesOf(session)).map(({ cancelled }) => cancelled), [false, false, false, true, false]);
    await page.setViewportSize({ width: 360, height: 640 });
    await page.emulateMedia({ colorScheme: 'dark' });
    await shoot('phone-queued');
  });

  test('finds out by itself that a message arrived, though its answer was lost', async (t) => {
    const { page, create, box, see, enter, messagesOf } = await open(t);
    const session = await create();
    await enter(session);
    await onNextPost(page, '**/messages', async (route) => {
      await route.fetch();
      await route.fulfill(BAD_GATEWAY);
    });
    await box.fill(prompt('once'));
    await box.press('Enter');
    await see('completed', page.getByRole('log'));
    await page.getByLabel('Messages on their way').getByRole('listitem').waitFor({ state: 'detached' });
    assert.equal((await messagesOf(session)).length, 1);
  });

  test('leaves no note of a retry once the run has ended', async (t) => {
    const { page, node, model, create, enter } = await open(t);
    const session = await create();
    await enter(session);
    await page.getByLabel('Send a message').waitFor();
    model.close();
    await node.send(session, prompt('lost'));
    await page.getByText('Trying again:').waitFor();
    await page.getByRole('button', { name: 'Cancel run' }).click();
    await page.locator('[role=log] .cancelled').waitFor();
    assert.equal(await page.locator('.step').count(), 0);
  });

  test('leaves no empty session when a first message fails, and starts one only once', async (t) => {
    const { page, node, fleet, box, see, enter, messagesOf } = await open(t, {}, { 'max-body-bytes': 2000 });
    const sessions = async () => (await node.call('GET /v1/sessions')).data;
    const task = page.getByLabel('What should the agent do?');
    await enter();
    await task.fill('x'.repeat(3000));
    await task.press('Enter');
    await see('Not started:');
    await onNextPost(page, '**/messages', (route) => route.fulfill(BAD_GATEWAY));
    await task.fill(prompt('first'));
    await task.press('Enter');
    await see('status 502');
    assert.deepEqual([await sessions(), readdirSync(`${fleet.root}/default`)], [[], []]);

    await page.reload();
    assert.equal(await task.inputValue(), prompt('first'));
    const held = new Promise((resolve) => onNextPost(page, '**/messages', resolve));
    await task.press('Enter');
    await page.keyboard.press('Control+End');
    await page.keyboard.type(' And then');
    await loseAnswer(await held);
    await see('done', page.getByRole('log'));
    assert.equal(await box.inputValue(), 'And then');
    assert.deepEqual((await Promise.all((await sessions()).map(messagesOf))).map(({ length }) => length), [1]);
  });

  test('shows each key what its roles allow, and says why one is refused', async (t) => {
    const { page, node, keys, see, start, enter, newKey } = await open(t);
    const session = await start('Write a receipt', WAITS);
    const [admin, approver] = await Promise.all([newKey('admin', 'administer'), newKey('approver', 'approve')]);
    await page.goto(node.url);
    await page.getByLabel('Your key').fill('ключ');
    await page.keyboard.press('Enter');
    await see('That key is not known here.');

    await enter(session, approver);
    await page.getByRole('button', { name: 'Allow' }).waitFor();
    assert.deepEqual(await page.locator('textarea:visible, #to-new:visible, .controls:visible').count(), 0);
    await page.goto(`${node.url}/#key=wrong`);
    await see('The link\'s key was not taken.');
    assert.equal(page.url(), `${node.url}/#/sessions/${session.id}`);

    await page.keyboard.press('a');
    await page.goto(`${node.url}/#key=${admin}`);
    await see('This page needs a key with the role use or approve. Yours has only administer.');
    assert.equal(page.url(), `${node.url}/#/approvals`);
    assert.deepEqual(await page.locator('nav a:visible').allTextContents(), ['Hooks']);
    keys('revoke', '--name', 'admin');
    await see('It has been revoked or replaced');
    assert.equal(await page.locator('#shell').isVisible(), false);
  });

  test('says when the server is frozen or behind a failing proxy, and when a session has gone', async (t) => {
    const { page, node, box, see, shoot, start, enter } = await open(t);
    const session = await start('Say done');
    await node.finish(session);
    await page.clock.install();
    await enter(session);
    await page.getByRole('button', { name: 'Delete' }).waitFor();
    const banner = page.locator('#offline');

    node.child.kill('SIGSTOP');
    await until(async () => (await page.clock.fastForward(9000), /The server is not answering. What you see is from/.test(await banner.textContent())));
    await shoot('frozen');
    node.child.kill('SIGCONT');
    await banner.waitFor({ state: 'hidden' });

    // A stream that has long been silent may be dead.
    let hasReconnected = false;
    page.on('request', (request) => (hasReconnected ||= /events.*after=[1-9]/.test(request.url())));
    await until(async () => (await page.clock.fastForward(36_000), hasReconnected));

    await page.route('**/v1/**', (route) => route.fulfill(BAD_GATEWAY));
    await box.pressSequentially('Thanks.\n');
    await see('A proxy answered in place of Tenter, with the status 502.', page.getByLabel('Messages on their way'));
    await see('status 502', banner);
    await page.unrouteAll();

    await node.call(`DELETE /v1/sessions/${session.id}`);
    await see('This session has been deleted.');
    assert.deepEqual([await page.locator('main button:visible').allTextContents(), await box.inputValue()], [[], 'Thanks.']);
    await page.reload();
    await see('There is no such session.');
  });

  test('shows a reply once and from its start, through a reload and a restart', async (t) => {
    const { page, node, see, start, enter } = await open(t, PRICES);
    const session = await start('Count', { steps: [['list_files', {}]], answer: WORDS, pause: 20 });
    const reply = page.getByLabel('Step 2').locator('> .prose');
    const isWhole = async () => assert(WORDS.join('').startsWith(await reply.textContent()));
    await enter(session);
    await see(/w\d\d /, reply);
    await page.reload();
    await see(/^w0 w1 /, reply);
    await isWhole();
    await see('$0.12', page.locator('.top'));

    await node.stop('SIGKILL');
    await see('The server cannot be reached.');
    const cut = await reply.textContent();
    node.flags.listen = new URL(node.url).host;
    await node.start();
    await until(async () => ![cut, ''].includes(await reply.textContent()));
    await isWhole();
  });

  test('takes the keys where they are expected', async (t) => {
    const { page, node, see, start, enter } = await open(t);
    const session = await start('Count', { answer: [WORDS.slice(0, 300).join('\n')] });
    await node.finish(session);
    await enter();
    await page.locator('#sessions a').waitFor();
    await page.keyboard.press('j');
    await see('completed', page.getByRole('log'));
    const top = () => page.locator('main > .scroll').evaluate((scroller) => scroller.scrollTop);
    const end = await top();
    await page.keyboard.press('PageUp');
    await until(async () => await top() < end - 300);
    await page.keyboard.press('Home');
    await until(async () => await top() === 0);
    await page.keyboard.press('/');
    await page.keyboard.press('PageDown');
    await until(async () => await top() > 300);

    await page.keyboard.press('Escape');
    await page.keyboard.type('nadd a hook');
    assert.equal(await page.getByLabel('What should the agent do?').inputValue(), 'add a hook');
  });
});
