// The CPU that a step of real work costs under tenter serve.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { Repository } from './repository.mjs';
import { KINDS } from './script.mjs';
import { measureTenter } from './tenter.mjs';

const { values, positionals: [program] } = parseArgs({
  allowPositionals: true,
  options: {
    kinds: { type: 'string', default: KINDS.join() },
    files: { type: 'string', default: '100,10000' },
    sessions: { type: 'string' },
    seconds: { type: 'string', default: '1' },
    wrap: { type: 'string' },
  },
});
const workspaces = mkdtempSync(`${tmpdir()}/tenter-work-`);
try {
  for (const files of values.files.split(',').map(Number)) {
    const repository = Repository.create(`${workspaces}/default/files-${files}`, files);
    for (const kind of values.kinds.split(',')) {
      const options = { program: resolve(program), workspaces, wrapper: values.wrap?.split(' ') };
      const ms = await measureTenter(options, repository, kind, { sessions: Number(values.sessions), seconds: Number(values.seconds) });
      console.log(`${kind} among ${files} files: ${ms.toFixed(2)} ms a step`);
      repository.reset();
    }
  }
} finally {
  rmSync(workspaces, { recursive: true, force: true });
}
