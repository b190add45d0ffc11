// The library as part of a user's build. ./dev gcc runs this, so that one more build covers both.
import { test } from 'node:test';
import { bash, scratch, source } from './rig.mjs';
import { buildAndRun } from './user_project.mjs';

test('FetchContent and add_subdirectory build the library alone, and leave the parent\'s flags', async () => {
  await bash(`git init -q -b main origin
    git -C '${source}' ls-files -z --cached --others --exclude-standard | tar -C '${source}' --null --ignore-failed-read -cT - | tar -xC origin
    git -C origin add .
    git -C origin -c user.name=test -c user.email=test@example.com commit -qm 'The working tree'`);
  const folder = `${scratch}/parent`;
  await buildAndRun(folder, `include(FetchContent)
    FetchContent_Declare(tenter GIT_REPOSITORY file://${scratch}/origin GIT_TAG main)
    FetchContent_MakeAvailable(tenter)`, '-DTENTER_WERROR=ON');
  // With the same folders, the library's objects need not be compiled again.
  await bash('rm build/CMakeCache.txt build/host', { cwd: folder });
  await buildAndRun(folder, 'add_subdirectory(build/_deps/tenter-src _deps/tenter-build)', '-DTENTER_WERROR=ON');
});
