// The figures for agents. `run` makes one trial, and `startup` is a trial of one session and one step.
const LOAD = { sessions: 100, steps: 20 };

const usAStep = (load, startup) => 1000 * (load.cpuMs - startup.cpuMs) / (load.sessions * load.steps - 1);
const kibAStep = (load) => load.model.request_bytes / 1024 / (load.sessions * load.steps);

/** What one more session adds, between 200 and 1,000 that are all in flight. */
async function slope(run, options) {
  const few = await run({ sessions: 200, gather: true, ...options });
  const many = await run({ sessions: 1000, gather: true, ...options });
  return { kib: (many.rssKiB - few.rssKiB) / 800, cpuUs: 1000 * (many.cpuMs - few.cpuMs) / 800 };
}

export const measures = {
  burst: async (run, { startup }) => ({ burst_us: usAStep(await run(LOAD), startup) }),
  apis: async (run, { startup }) => ({
    messages_us: usAStep(await run(LOAD, ['--api', 'messages']), startup),
    responses_us: usAStep(await run(LOAD, ['--api', 'responses']), startup),
  }),
  paced: async (run, { startup }) => ({ paced_us: usAStep(await run({ ...LOAD, gapMs: 5 }), startup) }),
  memory: async (run) => ({ session_kib: (await slope(run, { steps: 1 })).kib }),
  history: async (run) => ({ session_kib_at_20: (await slope(run, { steps: 20 })).kib }),

  async tls(run, { tls }) {
    const startup = await run({ sessions: 1, steps: 1, tls });
    const [plain, secure] = [await slope(run, { steps: 1 }), await slope(run, { steps: 1, tls })];
    return {
      tls_step_us: usAStep(await run({ ...LOAD, tls }), startup),
      tls_session_kib: secure.kib,
      tls_connection_us: secure.cpuUs - plain.cpuUs,
    };
  },

  async growth(run, { startup }) {
    const crowd = await run({ ...LOAD, sessions: 10_000, gather: true });
    const long = await run({ ...LOAD, steps: 200 });
    return { crowd_us: usAStep(crowd, startup), us_at_200: usAStep(long, startup), bytes_at_200: kibAStep(long) / kibAStep(crowd) };
  },

  async stall(run, { tls }) {
    const longest = async (options) => (
      await run({ sessions: 1000, steps: 0, gather: true, ...options }, ['--watch-loop', 'yes'])).counts.longest_stall_ms;
    return { stall_ms: await longest({}), tls_stall_ms: await longest({ tls }) };
  },
};

export const LABELS = {
  burst_us: 'CPU a step, µs',
  paced_us: 'Paced, µs',
  session_kib: 'A session, KiB',
  session_kib_at_20: 'At step 20, KiB',
  tls_step_us: 'CPU a step over TLS, µs',
  tls_session_kib: 'A session over TLS, KiB',
  tls_connection_us: 'CPU that TLS adds to a connection, µs',
  messages_us: 'CPU a step in the Messages API, µs',
  responses_us: 'CPU a step in the Responses API, µs',
  crowd_us: 'CPU a step at 10,000 sessions, µs',
  us_at_200: 'CPU a step over 200 steps, µs',
  bytes_at_200: 'Bytes sent a step over 200 steps, to those over 20',
  stall_ms: 'Longest wait of a timer while 1,000 sessions start, ms',
  tls_stall_ms: 'The same over TLS, ms',
};
