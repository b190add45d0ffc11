// A user's CMake project, with the program that the manual's page on embedding shows.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { bash, blocksOf, write } from './rig.mjs';

const program = blocksOf('docs/reference/embedding.md').find(({ file }) => file === 'host/main.cpp').code;

export async function buildAndRun(folder, getTenter, flags = '') {
  write(`${folder}/main.cpp`, program);
  write(`${folder}/plain.cpp`, 'int main() {}');
  write(`${folder}/CMakeLists.txt`, `cmake_minimum_required(VERSION 3.22)
    project(host CXX)
    enable_testing()
    ${getTenter}
    add_executable(host main.cpp)
    target_link_libraries(host PRIVATE tenter::tenter)
    add_executable(plain plain.cpp)`);
  const output = await bash(`cmake -B build -G Ninja -DCMAKE_CXX_COMPILER=${process.env.CXX ?? 'clang++-19'} -DCMAKE_EXPORT_COMPILE_COMMANDS=ON ${flags}
    ninja -C build -j "$(nproc)"
    build/host
    ctest --test-dir build -N
    cmake --install build --prefix "$PWD/installed"
    test ! -e installed`, { cwd: folder });
  assert.match(output, /completed: 1 of 2 calls skipped.*Total Tests: 0/s);

  const commands = JSON.parse(readFileSync(`${folder}/build/compile_commands.json`));
  const commandOf = (name) => commands.find(({ file }) => file === `${folder}/${name}`).command;
  assert.match(commandOf('plain.cpp'), /^\S+ +-o /);
  assert.doesNotMatch(commandOf('main.cpp'), /BOOST_ASIO/);
  assert.doesNotMatch(commandOf('main.cpp'), / -[WO]|\/src |\/internal /);
  assert.deepEqual(commands.filter(({ file }) => /\/(tests|bench|examples|app)\//.test(file)), []);
}
