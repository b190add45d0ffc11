// The ratios that Tenter is held to. One that needs a peer is left out where that was not measured.
import { NODE_FRAMEWORKS } from './contenders.mjs';

export function targetsOf({ agents, hooks, hook_peers: hookPeers, model_busy: modelBusy }) {
  const { tenter, 'tenter-sqlite': sqlite, ...peers } = agents;
  const best = (key, names) => (names.some((name) => peers[name]) ? Math.min(...names.flatMap((name) => peers[name]?.[key] ?? [])) : NaN);
  const chain = (rows, kind, length) => rows.find((row) => row.kind === kind && row.length === length);
  const toTapable = (length) => chain(hooks, 'immediate', length).ns / chain(hookPeers, 'tapable', length)?.ns;
  const toPost = (length) => chain(hooks, 'suspending', length).ns / length / chain(hooks, 'bare asio::post', 1).ns;
  return [
    ['CPU a step, to `bare`', tenter.burst_us / peers.bare?.burst_us, 1 / 8],
    ['CPU a step, to the best Node framework', tenter.burst_us / best('burst_us', NODE_FRAMEWORKS), 1 / 30],
    ['CPU a step, to the better of Go and Rust', tenter.burst_us / best('burst_us', ['eino', 'rig']), 1],
    // A tenth is within the noise of one machine.
    ['CPU a step in the Messages API, to Chat Completions', tenter.messages_us / tenter.burst_us, 1.1],
    ['CPU a step in the Responses API, to Chat Completions', tenter.responses_us / tenter.burst_us, 1.1],
    ['CPU that TLS adds to a connection, to `bare`', tenter.tls_connection_us / peers.bare?.tls_connection_us, 1],
    ['CPU a paced step, to `bare`', tenter.paced_us / peers.bare?.paced_us, 1 / 3],
    ['CPU a step with SQLite, to `bare`', sqlite.burst_us / peers.bare?.burst_us, 2 / 3],
    ['Memory a session, to `bare`', tenter.session_kib / peers.bare?.session_kib, 1 / 3],
    ['Memory a session, to the best peer', tenter.session_kib / best('session_kib', Object.keys(peers)), 1],
    ['An immediate hook among ten, to tapable', toTapable(10), 1],
    ['An immediate hook alone, to tapable', toTapable(1), 1],
    ['Allocations of ten immediate hooks', chain(hooks, 'immediate', 10).allocations, 0],
    ['A suspending hook among ten, to `asio::post`', toPost(10), 2],
    ['A suspending hook alone, to `asio::post`', toPost(1), 2],
    ['CPU a step at 10,000 sessions, to that at 100', tenter.crowd_us / tenter.burst_us, 1.5],
    ['The scripted model\'s busiest share of a trial', modelBusy.plain, 0.9],
    ['The same over TLS', modelBusy.tls, 0.9],
  ].filter(([, value]) => !Number.isNaN(value)).map(([name, value, limit]) => ({ name, value, limit, met: value <= limit }));
}
