// Every message that docs/troubleshooting.md quotes in a heading is still in the source.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';

const source = fileURLToPath(new URL('../..', import.meta.url));
const folders = ['agent', 'app', 'cmake', 'hooks', 'host', 'io', 'journal', 'llm', 'measure', 'runtime', 'shell', 'tools'];

/** A file's lines that hold a string, with adjacent literals joined and without comments, which may quote old words. */
function linesOf(file) {
  return readFileSync(file, 'utf8').replace(/^\s*(\/\/|#).*/gm, '').replace(/"\s*\n\s*"/g, '').replaceAll('\\"', '"')
    .split('\n').filter((line) => line.includes('"'));
}

/** "…" stands for a part that varies. */
function patternOf(message) {
  return new RegExp(message.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&').replace(/^… | …$/g, '').replaceAll('…', '.*'));
}

test('the messages in the troubleshooting page are in the source', () => {
  const lines = folders.flatMap((folder) => readdirSync(source + folder, { recursive: true })
    .filter((name) => /\.([ch]pp|cmake)$/.test(name)).flatMap((name) => linesOf(`${source}${folder}/${name}`)));
  const messages = [...readFileSync(`${source}docs/troubleshooting.md`, 'utf8').matchAll(/^### `?(.*?)`?$/gm)]
    .map(([, message]) => message);
  assert(messages.length > 20);
  assert.deepEqual(messages.filter((message) => {
    const pattern = patternOf(message);
    return !lines.some((line) => pattern.test(line));
  }), []);
});
