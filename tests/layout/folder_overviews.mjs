// Usage: folder_overviews.mjs FILE...
// Fails unless each folder of these sources has an item in its layer's README.md, and each item has a folder.
import { existsSync, readFileSync } from 'node:fs';
import { dirname } from 'node:path';

const folderOf = (file) => `${dirname(file)}/`.replace(/^(\w+\/(include|internal)\/).*/, '$1');
const folders = new Set(process.argv.slice(2).map(folderOf).filter((folder) => !/^\w+\/$/.test(folder)));
const described = new Set([...new Set([...folders].map((folder) => folder.split('/')[0]))].flatMap((layer) => (
  [...readFileSync(`${layer}/README.md`, 'utf8').matchAll(/^- `([\w/]+\/)`/gm)].map(([, folder]) => `${layer}/${folder}`))));

const problems = [
  ...[...folders].filter((folder) => !described.has(folder)).map((folder) => `Say in its layer's README.md what ${folder} is for.`),
  ...[...described].filter((folder) => !existsSync(folder)).map((folder) => `${folder} is gone. Take it out of its layer's README.md.`)];
for (const problem of problems) console.error(problem);
process.exitCode = problems.length > 0 ? 1 : 0;
