// Who is measured, and on what.
import { fileURLToPath } from 'node:url';

const PEERS = fileURLToPath(new URL('../peers', import.meta.url));

const BASIC = ['burst', 'paced', 'memory'];
/** The other measures take long, and get one round. */
export const REPEATED = [...BASIC, 'apis'];
const DEEP = [...BASIC, 'history', 'tls'];

export const NODE_FRAMEWORKS = ['pi', 'strands', 'openai-agents', 'ai', 'langchain'];

export const ours = (bin) => [
  { name: 'tenter', command: [`${bin}/tenter-bench-driver`], measures: ['apis', ...DEEP, 'growth', 'stall'] },
  { name: 'tenter-sqlite', command: [`${bin}/tenter-bench-driver`, '--journal', 'sqlite'], measures: BASIC },
];

/** `built` is where ./dev has installed and built them. The slow ones get one round. */
export const peers = (built) => [
  { name: 'bare', command: [process.execPath, `${PEERS}/node/bare.mjs`], measures: DEEP },
  { name: 'rig', command: [`${built}/rig/release/rig-driver`], measures: DEEP },
  { name: 'eino', command: [`${built}/eino`], measures: DEEP },
  ...NODE_FRAMEWORKS.map((name) => ({ name, command: [process.execPath, `${built}/node/${name}.mjs`], measures: BASIC, isSlow: true })),
  { name: 'agents-py', command: [`${built}/python/bin/python`, `${PEERS}/agents_py/driver.py`], measures: BASIC, isSlow: true },
];
