#!/usr/bin/env node
// A PreToolUse worker: one JSON request a line in, one reply with the same id out, in any order.
import { createInterface } from 'node:readline';

/** @param {{tool_input?: {command?: string}}} request */
async function judge(request) {
  const words = (request.tool_input?.command ?? '').split(/\s+/);
  if (words.includes('npm') && words.includes('install')) {
    return { decision: 'block', reason: 'This project uses pnpm. Run pnpm install.' };
  }
  return {};
}

createInterface({ input: process.stdin }).on('line', async (line) => {
  const request = JSON.parse(line);
  // One bad request must not fail the others in flight.
  const reply = await judge(request).catch((error) => ({ error: String(error) }));
  console.log(JSON.stringify({ id: request.id, ...reply }));
});
