// The results as Markdown tables.
import { LABELS } from './measures.mjs';

export const number = (value) => value?.toLocaleString('en-US', { maximumSignificantDigits: 3 }) ?? '';

function time(ns) {
  const [unit, size] = [['s', 1e9], ['ms', 1e6], ['µs', 1e3]].find(([, least]) => ns >= 0.9995 * least) ?? ['ns', 1];
  return `${number(ns / size)} ${unit}`;
}

export function table(...rows) {
  const widths = rows[0].map((_, column) => Math.max(3, ...rows.map((row) => row[column].length)));
  const rule = widths.map((width, column) => (column ? ':' : '').padStart(width, '-'));
  const line = (row) => `| ${row.map((cell, column) => (column ? cell.padStart(widths[column]) : cell.padEnd(widths[0]))).join(' | ')} |`;
  return [rows[0], rule, ...rows.slice(1)].map(line).join('\n');
}

function agentTable(agents, keys) {
  const rows = Object.entries(agents).filter(([, figures]) => keys[0] in figures);
  return table(['Runtime', ...keys.map((key) => LABELS[key])], ...rows.map(([name, figures]) => [name, ...keys.map((key) => number(figures[key]))]));
}

export const targetTable = (targets) => table(['Target', 'Measured', 'At most', 'Met'],
  ...targets.map(({ name, value, limit }) => [name, number(value), number(limit), value <= limit ? 'yes' : 'no']));

export function tablesOf({ agents, hooks, hook_peers: hookPeers, tls_groups: tlsGroups, targets }) {
  const shared = [['burst_us', 'paced_us', 'session_kib', 'session_kib_at_20'], ['tls_step_us', 'tls_session_kib', 'tls_connection_us']];
  const own = Object.keys(LABELS).filter((key) => !shared.flat().includes(key));
  return [
    table(['Hook', 'Chain', 'A call', 'A hook', 'CPU a call', 'Allocations', 'Sessions', 'p50', 'p99'],
      ...[...hooks, ...hookPeers].map((row) => [
        row.kind, number(row.length), time(row.ns), row.length ? time(row.ns / row.length) : '', time(row.cpu_ns),
        number(row.allocations && Math.round(row.allocations * 10) / 10), number(row.sessions),
        ...[row.p50_ns, row.p99_ns].map((ns) => (ns ? time(ns) : '')),
      ])),
    ...shared.map((keys) => agentTable(agents, keys)),
    `TLS key exchange: ${Object.entries(tlsGroups).map((pair) => pair.join(' ')).join(', ')}.`,
    table(['Tenter', 'Figure'], ...own.map((key) => [LABELS[key], number(agents.tenter[key])])),
    targetTable(targets),
  ].join('\n\n');
}
