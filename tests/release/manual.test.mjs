// The manual, followed with an installed Tenter: its commands run, its settings load, and its C++ compiles.
// A block that starts with a comment that names a file is saved as that file.
import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { after, test } from 'node:test';
import { startModel } from '../fleet/model.mjs';
import { Cluster, freePort } from '../fleet/postgres.mjs';
import { bash, blocksOf, prefix, scratch, source, write } from './rig.mjs';

const pages = ['README.md', 'README.zh-CN.md',
  ...readdirSync(`${source}/docs`, { recursive: true }).filter((name) => name.endsWith('.md')).map((name) => `docs/${name}`)];
const model = await startModel({ steps: [1, 2, 3, 4, 5].map((step) => ['write_file', { path: 'src/a.c', content: `${step}\n` }]) });
const cluster = await Cluster.create({ fsync: 'off' });
after(() => Promise.all([model.close(), cluster.remove()]));

/** What a page's commands must print, beside succeeding. */
const expectations = {
  'docs/getting-started.md': /"skip".*Ask before.*\+5.*removed +src\/a\.c/s,
  'docs/guides/host-agents.md': /approval_requested.*I sorted the notes.*"decided_by":"alice".*\+apple.*"removed":\["notes.txt","sorted.txt"\].*not_found.*zenith\/shop\/notes\.txt/s,
  'docs/guides/write-hooks.md': /deadline of 2 s\nPassed.*describe the change.*"release_freeze" that checks it failed.*says Python.*1 passed/s,
  'docs/guides/measure-hooks.md': /no_npm +30 +0 .*As a worker.*no_npm +90 +0 .*no_npm +90 +0 .*regression: .* of no_npm.*exit code 1/s,
  'docs/reference/hosting.md': /run_started/,
  'docs/reference/files.md': /Keep the tests passing.*"workspace_removed":true/s,
  'docs/reference/anthropic.md': /a\.c 5/,
  'docs/reference/fleet.md': /Imported 1 sessions/,
};

/** Puts this test's own in place of the reader's servers, folders and ids, and of what would change the machine. */
async function adapted(script) {
  const port = await freePort();
  return script
    .replace(/^\.\/dev (\S+).*/gm, `'${source}/dev' help | grep -q '^  $1 '`)
    .replace(/^(sudo apt|llama-server|\S*\s?ollama) .*/gm, '')
    .replaceAll('build/release/bin/', '')
    .replace('python3 haiku.py', `'${source}/build/python-sdk/bin/python' haiku.py`)
    .replace(/--base-url http:\S+/g, `--base-url ${model.urlFor('local')}`)
    .replace(/postgresql:\/\/\S+/g, cluster.url('postgres'))
    .replaceAll('/srv/agents', '~/agents')
    .replace(/127\.0\.0\.1:808\d/g, `127.0.0.1:${port}`)
    .replace(/http\.server 808\d/g, `http.server ${port}`)
    .replace(/(?<= )ID\b(?!=)/g, '$ID')
    .replace(/^(tenter serve (?:.*\\\n)*.*?)(?: &)?$/gm, `$1 &\nuntil curl -sf 127.0.0.1:${port}/healthz; do kill -0 $!; sleep 0.1; done`)
    .replace(/^api \S+\/events$/m, '$& --max-time 1 | cat');
}

for (const page of pages) {
  const blocks = blocksOf(page);
  if (!blocks.some(({ language }) => /^(sh|jsonc)$/.test(language))) continue;
  test(`the commands and settings of ${page} work`, { timeout: 120_000 }, async () => {
    const steps = blocks.map(({ language, code, file }) => {
      if (file) return `mkdir -p ${dirname(file)}; cat >${file} <<'END'\n${code}END\n`;
      if (language === 'jsonc') return `cat >~/sample.json <<'END'\n${code}END\ntenter hooks list --settings ~/sample.json\n`;
      return language === 'sh' ? code : '';
    });
    const home = `${scratch}/${page}`;
    const output = await bash(`trap 'jobs -p | xargs -r kill; wait' EXIT
      mkdir -p ~ && cp -r '${source}/examples/demo/project' ~/my-project && cd ~/my-project && git init -q && git add -N .
      ID=$(tenter run Go. --model openai:m --permission-mode acceptEdits --output json | jq -r .session_id)
      ${page === 'docs/reference/audit.md' ? '' : 'rm src/a.c'}\n${await adapted(steps.join(''))}`, {
      env: {
        HOME: home, CMAKE_PREFIX_PATH: prefix, TRACKER_TOKEN: 'token',
        OPENAI_BASE_URL: model.urlFor('openai'), ANTHROPIC_BASE_URL: model.urlFor('anthropic'),
      },
    });
    if (expectations[page]) assert.match(output, expectations[page]);
  });
}

test('the manual\'s fragments of C++ compile', async () => {
  const fragments = pages.flatMap((page) => blocksOf(page).filter(({ language, file }) => language === 'cpp' && !file)
    .map(({ code }) => `#line 1 "${page}"\n{\n${code}}\n`));
  assert(fragments.length > 10);
  write(`${scratch}/fragments.cpp`, `#include <boost/json/parse.hpp>
    #include <tenter/tenter.hpp>
    #include <tenter/testing/scripted_run.hpp>
    #include <tenter/testing/test_loop.hpp>
    #include <tenter/testing/test_session.hpp>
    using namespace tenter;
    using namespace std::chrono_literals;
    struct Service {
      Task<bool> frozen_today();
      Task<std::string> fetch(std::string_view id);
    };
    Task<> fragments(AgentState& state, Model& model, ToolSet tools, HookManager hooks, Workspace workspace,
        PermissionGuard guard, EventEmitter events, RunOptions options, RunResult result, std::string id,
        std::filesystem::path state_folder, Agent& agent, Hook my_hook, Service* calendar, Service* tracker) {\n${fragments.join('')}}`);
  await bash(`clang++-19 -std=c++20 -I ${prefix}/include -Werror -fsyntax-only fragments.cpp`);
});

test('the manual\'s links lead somewhere', () => {
  const anchorsOf = (file) => [...readFileSync(file, 'utf8').matchAll(/^#+ (.*)/gm)]
    .map(([, title]) => title.toLowerCase().replace(/\]\(.*?\)|[^\w -]/g, '').replaceAll(' ', '-'));
  for (const page of [...pages, 'CHANGELOG.md']) {
    const prose = readFileSync(`${source}/${page}`, 'utf8').replace(/^```.*?^```|`[^`\n]*`/gms, '');
    for (const [link, path, anchor] of prose.matchAll(/\]\((?!http)([^)#]*)#?([^)]*)\)/g)) {
      const file = path ? resolve(source, dirname(page), path) : `${source}/${page}`;
      assert(existsSync(file) && (!anchor || anchorsOf(file).includes(anchor)), `${page}: ${link}`);
    }
  }
});
