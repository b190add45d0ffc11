// Fails if a folder's code can reach more of Tenter than a user's program can.
// Usage: public_only.mjs SOURCE_FOLDER FOLDER 'ITS;INCLUDE;PATH'
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { relative } from 'node:path';
import { includesOf, sourcesUnder } from './sources.mjs';

const [source, folder, includePath] = process.argv.slice(2);
const ours = includePath.split(';').map((path) => relative(source, path)).filter((path) => !path.startsWith('..'));
assert(ours.includes('hooks/include'), `this is not its include path: ${includePath}`);
for (const path of ours) assert(path === folder || /^\w+\/include$/.test(path), `${folder} can see ${path}`);

for (const file of sourcesUnder(`${source}/${folder}`)) {
  for (const name of includesOf(file)) assert(!/^\/|\.\./.test(name), `${file} includes ${name}`);
  assert(!/\bdetail::/.test(readFileSync(file, 'utf8')), `${file} uses tenter::detail`);
}
