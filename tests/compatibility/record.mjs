// Adds a release's folder here: what it stored, and what it said of that. Run it once, as the release is made:
//   TENTER_PROGRAM=$PWD/build/release/bin/tenter bwrap --dev-bind / / --tmpfs /srv node tests/compatibility/record.mjs
import { execFileSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { contentOf, Fleet, prompt, until } from '../fleet/fleet.mjs';
import { Cluster } from '../fleet/postgres.mjs';
import { flagsAndRoutes, readSessions, serverFlags, source, tenter } from './release.mjs';

const folder = `${source}/tests/compatibility/${tenter('--version').match(/[\d.]+/)[0]}`;
mkdirSync(folder);
const shell = (script) => execFileSync('sh', ['-ec', script], { cwd: source });

mkdirSync('/srv/project/.tenter', { recursive: true });
writeFileSync('/srv/project/.tenter/settings.json', JSON.stringify({
  protect: [{ path: 'kept' }], sandbox: { mode: 'off' }, permissions: { defaultMode: 'bypassPermissions' },
  hooks: { PostToolUse: [{ hooks: [{ type: 'command', command: 'exit 1' }] }] },
}));
const write = (path, content) => ({ calls: [{ tool: 'write_file', args: { path, content } }] });
writeFileSync('/srv/script.json', JSON.stringify([write('a', '你好\n'), write('kept', ''), write('b', 'x\n'), { text: 'Done.' }, { text: 'Again.' }]));
tenter('trust', '--workspace', '/srv/project');
const { session_id: local } = JSON.parse(tenter('run', 'Write.', '--workspace', '/srv/project', '--model', 'script:/srv/script.json', '--output', 'json'));
tenter('undo', local, '--to-step', '3');
const key = tenter('keys', 'create', '--keys', serverFlags.keys, '--tenant', 'default').trim();

const cluster = await Cluster.create();
const fleet = await Fleet.on(cluster, serverFlags);
const node = await fleet.add({ database: null, 'approval-seconds': 2_000_000_000 });
const done = await node.begin(prompt('done', { steps: ['printf "a\\0\\377" | tee made'] }));
const events = (await node.finish(done)).filter(({ id }) => id);
const waiting = await node.begin(prompt('waiting', { steps: ['date'] }));
await node.send(waiting, prompt('queued'));
await node.awaitStatus(waiting, 'waiting');
const crashed = await node.begin(prompt('crashed', { steps: ['echo x >>started; sleep 5'] }));
await until(() => contentOf(`${crashed.workspace}/started`));
await node.stop('SIGKILL');

tenter('import', '--database', fleet.url, '--workspace-root', serverFlags['workspace-root']);
const expected = { key, local, done, waiting, crashed, events, sessions: readSessions(), flagsAndRoutes: flagsAndRoutes() };
writeFileSync(`${folder}/expected.json`, `{\n${Object.entries(expected).map(([name, value]) => `"${name}": ${JSON.stringify(value)}`).join(',\n')}\n}\n`);
shell(`pg_dump --no-owner --inserts ${fleet.url} | grep -v '^\\\\' >/srv/postgres.sql
  tar -C /srv --numeric-owner -czf '${folder}/stored.tar.gz' .
  sha256sum examples/*.cpp examples/hooks/* >'${folder}/examples.sha256'`);
await fleet.close();
await cluster.remove();
