// The installed Tenter and its packages, used from outside the checkout. The manual's test covers find_package.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { bash, build, prefix, scratch, write } from './rig.mjs';
import { buildAndRun } from './user_project.mjs';

test('the packages name their dependencies, and hold a command and a library that work', async () => {
  await bash(`cpack --config '${build}/CPackConfig.cmake' -B packages
    apt-get install --simulate ./packages/*.deb
    for package in packages/*.deb; do dpkg-deb -x "$package" root; done`);
  const depends = await bash('dpkg-deb -f packages/tenter_*.deb Depends');
  for (const name of ['bubblewrap', 'git', 'ripgrep', 'libboost-json', 'libssl3']) assert(depends.includes(name), depends);
  const unit = await bash('cat root/usr/lib/systemd/system/tenter.service root/usr/lib/sysusers.d/tenter.conf');
  const help = await bash('root/usr/bin/tenter serve --help');
  for (const flag of unit.match(/--[a-z-]+/g)) assert(help.includes(flag), flag);

  const demo = `${scratch}/root/usr/share/doc/tenter/examples/demo`;
  const output = await bash(`tenter=$PWD/root/usr/bin/tenter
    cp -r ${demo}/project project && cd project
    ! node --test >/dev/null || exit 1
    $tenter run 'Fix the failing test.' --model script:${demo}/script.json --settings ${demo}/settings.json \\
      --permission-mode bypassPermissions
    node --test >/dev/null
    cmp package.json ${demo}/project/package.json
    $tenter audit --verify
    $tenter --version`, { env: { HOME: scratch } });
  assert.match(output, /^tenter \d+\.\d+\.\d+$/m);
  await buildAndRun(`${scratch}/packaged`, 'find_package(tenter 1.0 REQUIRED)', `-DCMAKE_PREFIX_PATH=${scratch}/root/usr`);
});

test('a program that gives Asio another layout than the library has fails to link', async () => {
  write(`${scratch}/layout.cpp`, '#include <tenter/io/task.hpp>\nint main() {}');
  const output = await bash(`! clang++-19 -std=c++20 -DBOOST_ASIO_RECYCLING_ALLOCATOR_CACHE_SIZE=8 -I ${prefix}/include \\
    layout.cpp ${prefix}/lib/libtenter_io.a`);
  assert.match(output, /undefined.*cache_size_must_match_tenters_build<8>/);
});

test('a command of one\'s own builds against the installed package, and has its hook everywhere', async () => {
  const script = [{ calls: [{ tool: 'run_command', args: { command: 'make deploy' } }] }, { text: 'Done.' }];
  write(`${scratch}/own/script.json`, JSON.stringify(script));
  const output = await bash(`cmake -S ${prefix}/share/doc/tenter/examples/own_command -B build -G Ninja -DCMAKE_CXX_COMPILER=clang++-19 \\
      -DCMAKE_PREFIX_PATH=${prefix} >/dev/null
    ninja -C build >/dev/null
    build/our-tenter run Go. --model script:script.json
    echo '${JSON.stringify(script[0].calls[0])}' | build/our-tenter check
    build/our-tenter hooks bench --session "$(build/our-tenter sessions --json | jq -r .session_id)"
    TENTER_TOKEN=the-key-of-this-test build/our-tenter serve --listen 127.0.0.1:0 --workspace-root agents --model script:script.json >served &
    trap 'kill $!; wait' EXIT
    until grep -q Listening served; do kill -0 $!; sleep 0.05; done
    api() { curl -sS -H 'Authorization: Bearer the-key-of-this-test' "$(cut -d' ' -f3 served)/v1/$1" "\${@:2}"; }
    id=$(api sessions --json {} | jq -r .id)
    api "sessions/$id/messages" --json '{"text": "Go."}'
    until api "sessions/$id" | grep -q last_run; do sleep 0.05; done
    api "sessions/$id/audit"`, { cwd: `${scratch}/own`, env: { HOME: `${scratch}/own` } });
  assert.match(output, /skipped by no_deploys.*"decision":"skip","decided_by":"no_deploys".*before_tool +no_deploys +100 .*"data".*"decided_by":"no_deploys"/s);
});

test('the man page has every command, and no warning', async () => {
  const page = await bash(`MANWIDTH=200 man --warnings -M ${prefix}/share/man tenter`);
  assert.match(page, /^TENTER\(1\).*tenter keys create\n.*--tenant NAME\n\s+The tenant whose sessions/s);
  assert.doesNotMatch(page, /warning:/);
});

const completers = {
  bash: (line) => `source ${prefix}/share/bash-completion/completions/tenter
    COMP_WORDS=(${line}); COMP_CWORD=$((\${#COMP_WORDS[@]} - 1))
    _tenter tenter "\${COMP_WORDS[-1]}" "\${COMP_WORDS[-2]}"; echo "\${COMPREPLY[@]}"`,
  fish: (line) => `fish -N -c 'source ${prefix}/share/fish/vendor_completions.d/tenter.fish; complete -C "${line}"'`,
  // zsh completes only in a terminal.
  zsh: (line) => `zsh -fc 'zmodload zsh/zpty; zpty shell zsh -fi
    zpty -w shell "fpath+=(${prefix}/share/zsh/vendor-completions); autoload compinit; compinit -uD; tenter() { echo got \\$@[-1] end }"
    zpty -w shell "${line}\t"; zpty -r shell screen "*got [-a-z]* end*"; echo \${screen##*got }'`,
};

for (const [shell, complete] of Object.entries(completers)) {
  test(`${shell} completes commands and each one's own flags`, { timeout: 30_000 }, async () => {
    const cases = { 'tenter aud': 'audit', 'tenter keys rev': 'revoke', 'tenter keys create --te': '--tenant', 'tenter audit --json --verify-j': '--verify-journal' };
    for (const [line, word] of Object.entries(cases)) {
      const offered = await bash(complete(line), { env: { HOME: scratch, TERM: 'dumb' } });
      assert.match(offered, new RegExp(`^${word}(\t.*| end.*)?$`, 'm'));
      assert.doesNotMatch(offered, /--version/);
    }
  });
}
