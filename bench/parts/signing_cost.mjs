// What signing adds to the CPU time of a step that is stored in SQLite.
// Usage: signing_cost.mjs BIN_FOLDER [ROUNDS]
import { trial } from '../harness/trial.mjs';

const [bin, rounds = 15] = process.argv.slice(2);
const loads = [{ sessions: 200, steps: 20 }, { sessions: 1000, steps: 2 }, { sessions: 1, steps: 200 }];
const median = (values) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];

/** Less a run of one step, which pays for the start and for making the key. */
async function stepUs(journal, { sessions, steps }) {
  const run = (load) => trial(bin, [`${bin}/tenter-bench-driver`, '--journal', journal], load);
  const [startup, whole] = [await run({ sessions: 1, steps: 1 }), await run({ sessions, steps })];
  return 1000 * (whole.cpuMs - startup.cpuMs) / (sessions * steps - 1);
}

console.log('| Sessions at once | Steps a run | Unsigned, µs a step | Signed | Ratio |\n|--:|--:|--:|--:|--:|');
for (const load of loads) {
  const times = { unsigned: [], sqlite: [] };
  for (let round = 0; round < rounds; round++) {
    for (const journal of round % 2 ? ['sqlite', 'unsigned'] : ['unsigned', 'sqlite']) times[journal].push(await stepUs(journal, load));
  }
  const ratio = median(times.sqlite.map((signed, round) => signed / times.unsigned[round]));
  console.log(`| ${load.sessions} | ${load.steps} | ${median(times.unsigned).toFixed(0)} | ${median(times.sqlite).toFixed(0)} | ${ratio.toFixed(3)} |`);
}
