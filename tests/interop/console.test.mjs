// Drives the console in headless Chromium, on the demo's sessions, and has promtool check the metrics.
// Run by ./dev interop. The screenshots go to build/screenshots.
/* global document */
import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { createInterface } from 'node:readline';
import { after, before, test } from 'node:test';
import { fileURLToPath } from 'node:url';

const root = fileURLToPath(new URL('../..', import.meta.url));
const { chromium } = createRequire(`${root}build/interop/`)('playwright-core');
const MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script>';

let demo, browser, page, url, key;
const complaints = [];

const api = (path) => fetch(`${url}${path}`, { headers: { authorization: `Bearer ${key}` } });
const see = (text, within = page) => within.getByText(text).first().waitFor();
const shoot = (name) => page.screenshot({ path: `${root}build/screenshots/${name}.png` });
const sessionIn = async (folder) => (await (await api('v1/sessions')).json()).data.find((s) => s.workspace.endsWith(folder));

async function tabTo(name) {
  for (let presses = 0; await page.evaluate(() => document.activeElement.textContent) !== name; presses++) {
    assert(presses < 60, `Tab never reaches ${name}`);
    await page.keyboard.press('Tab');
  }
}

before(async () => {
  demo = spawn(process.execPath, [`${root}examples/demo/serve.mjs`, `${root}build/release/bin`], { stdio: ['ignore', 'pipe', 'inherit'] });
  [, url, key] = (await once(createInterface(demo.stdout), 'line'))[0].match(/(http\S+)#key=(\S+)/);
  browser = await chromium.launch({
    executablePath: execFileSync('sh', ['-c', 'command -v chromium'], { encoding: 'utf8' }).trim(),
    args: ['--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1', '--disable-gpu'],
  });
  page = await browser.newPage({ viewport: { width: 1280, height: 1090 } });
  page.setDefaultTimeout(60_000);
  page.on('pageerror', (error) => complaints.push(error.message));
  page.on('console', (line) => line.type() === 'error' && !line.text().includes('401') && complaints.push(line.text()));
  page.on('request', (request) => request.url().startsWith(url) || complaints.push(request.url()));
});

after(async () => {
  await browser?.close();
  demo.kill();
});

test('a key lets one in, typed or linked', async () => {
  assert.match((await page.goto(url)).headers()['content-security-policy'], /default-src 'none'; script-src 'self';/);
  await page.getByLabel('Your key').fill('wrong');
  await page.keyboard.press('Enter');
  await see('That key is not known here.');
  await shoot('sign-in');
  await page.goto('about:blank');
  await page.goto(`${url}#key=${key}`);
  await see('Start a session');
  assert(!page.url().includes(key));
});

test('a timeline shows a call with its result, its diff, who decided and its hooks', async () => {
  await page.getByRole('link', { name: /in billing/ }).press('Enter');
  await see('completed', page.getByRole('log'));
  const edit = page.getByLabel('Step 5');
  await see('by operator', edit);
  await see('skipped', page.getByLabel('Step 4'));
  await edit.locator('summary').press('Enter');
  await see('const spare', edit.locator('.added'));
  assert.deepEqual(await edit.locator('.bars code').allTextContents(),
    ['protect_paths', 'risk_guard', 'protect_paths', 'risk_guard', 'auto_format', 'redact_secrets', 'audit_log']);
  assert.equal(await edit.locator('.bar').count(), 7);
  await page.locator('#pending').waitFor();
  await page.getByRole('button', { name: 'Undo all' }).waitFor();
  await page.evaluate(() => document.activeElement.blur());
  await page.getByLabel('Step 4').evaluate((step) => step.scrollIntoView());
  await shoot('session');
  await page.emulateMedia({ colorScheme: 'dark' });
  await shoot('session-dark');
});

test('undo puts the files back', async () => {
  const file = `${(await sessionIn('billing')).workspace}/src/split.js`;
  assert.match(readFileSync(file, 'utf8'), /spare/);
  await page.getByRole('button', { name: 'Undo from here' }).click();
  await see('Restored 1 file');
  assert.doesNotMatch(readFileSync(file, 'utf8'), /spare/);
});

test('an approval is answered, and a session steered, from the keyboard', async () => {
  const { id } = await sessionIn('invoices');
  await page.keyboard.press('a');
  await page.locator(`article a[href$="${id}"]`).waitFor();
  await shoot('approvals');
  await page.locator(`article a[href$="${id}"]`).press('Enter');
  await see('Needs approval', page.getByRole('log'));
  await page.keyboard.press('/');
  await page.keyboard.type('Keep it short.\n');
  await see('Keep it short.', page.getByLabel('Queued messages'));
  await shoot('waiting');
  await page.keyboard.press('Escape');
  await tabTo('Allow');
  await page.keyboard.press('Enter');
  await see('Keep it short.', page.getByRole('log'));
  await see('completed', page.getByRole('log'));
  await page.keyboard.press('j');
  await page.getByRole('heading', { name: /in checkout/ }).waitFor();
});

test('a click answers the approval that was read, with its diff, and no other', async () => {
  const pending = async () => (await (await api('v1/approvals')).json()).data.map(({ id }) => id);
  await page.keyboard.press('a');
  const cards = page.locator('article');
  await cards.nth(2).waitFor();
  await see('const spare', cards.first().locator('.added'));
  const [first, second, third] = await pending();
  const centreOf = async (card) => {
    await page.locator('.moved').waitFor({ state: 'detached' });
    await card.getByRole('button', { name: 'Allow' }).scrollIntoViewIfNeeded();
    const { x, y, width, height } = await card.getByRole('button', { name: 'Allow' }).boundingBox();
    return [x + width / 2, y + height / 2];
  };

  let place = await centreOf(cards.first());
  await page.mouse.click(...place);
  await see('Allowed by operator', cards.first());
  await page.mouse.click(...place);

  place = await centreOf(cards.nth(1));
  await fetch(`${url}v1/approvals/${second}`,
    { method: 'POST', headers: { authorization: `Bearer ${key}` }, body: '{"decision": "deny"}' });
  await see('Denied by operator', cards.nth(1));
  await page.mouse.click(...place);
  await shoot('answered');
  await page.getByRole('button', { name: 'Clear answered' }).click();
  assert.equal(await page.locator('.settled').count(), 0);
  const left = await pending();
  assert.deepEqual([first, second, third].map((id) => left.includes(id)), [false, false, true]);
});

test('Undo all does not take the place of Cancel run, and asks first', async () => {
  const { id } = await sessionIn('tips');
  await page.goto(`${url}#/sessions/${id}`);
  const cancel = page.getByRole('button', { name: 'Cancel run' });
  await cancel.waitFor();
  const place = await cancel.boundingBox();
  await cancel.dblclick();
  const undoAll = page.getByRole('button', { name: 'Undo all' });
  await undoAll.waitFor();
  assert((await undoAll.boundingBox()).x >= place.x + place.width);
  const asked = page.waitForEvent('dialog').then(async (dialog) => (await dialog.dismiss(), dialog.message()));
  await undoAll.click();
  assert.match(await asked, /every file/);
});

test('text from people and tools stays text', async () => {
  appendFileSync(`${(await sessionIn('billing')).workspace}/src/split.js`, `// ${MARKUP}\u202e\n`);
  await page.keyboard.press('n');
  await page.getByLabel('Workspace').fill('billing');
  await page.getByLabel('What should the agent do?').fill(MARKUP);
  await page.keyboard.press('Enter');
  await page.getByRole('heading', { name: MARKUP }).waitFor();
  await page.getByLabel('Step 3').locator('summary').click();
  await see(`${MARKUP}\\u{202e}`, page.getByLabel('Step 3'));
  await page.getByRole('button', { name: 'Cancel run' }).click();
  await page.locator('[role=log] > p .cancelled').waitFor();
  assert.deepEqual([await page.title(), await page.locator('main img, main script').count()], ['Tenter', 0]);
});

test('the chart has a bar for each hook, in both themes', async () => {
  await page.keyboard.press('h');
  await see('broken_on_purpose');
  assert.equal(await page.locator('.chart .bar:not(.faint)').count(), 8);
  const background = () => page.evaluate(() => document.body.computedStyleMap().get('background-color').toString());
  const dark = await background();
  await page.getByRole('button', { name: 'Theme' }).click();
  assert.notEqual(await background(), dark);
  await shoot('hooks');
});

test('the page broke no policy, and asked nothing of another server', () => assert.deepEqual(complaints, []));

test('promtool finds nothing wrong with the metrics', async () => {
  const input = await (await api('metrics')).text();
  assert.match(input, /tenter_hook_failures_total\{hook="broken_on_purpose",timing="before_tool"\} [1-9]/);
  execFileSync(`${root}build/promtool/usr/bin/promtool`, ['check', 'metrics'], { input });
});
