// The results as an SVG image: four panels of bars, each on a linear scale from zero.
import { number } from './tables.mjs';

const [PANEL, NAME, BAR, ROW, HEAD, MARGIN] = [450, 125, 250, 21, 32, 20];
const STYLE = `
  text { font: 13px system-ui, sans-serif; fill: #1f2328 } .title, .ours text { font-weight: 600 }
  .paper { fill: #fff } g rect { fill: #9aa4af } .ours rect { fill: #0969da }
  @media (prefers-color-scheme: dark) {
    text { fill: #e6edf3 } .paper { fill: #0d1117 } g rect { fill: #6e7681 } .ours rect { fill: #4493f8 }
  }`;

function panel([title, bars], x, y) {
  const longest = Math.max(...bars.map(([, value]) => value));
  const rows = [...bars].sort((a, b) => a[1] - b[1]).map(([name, value], i) => {
    const width = Math.max(1, Math.round(BAR * value / longest));
    return `<g${name.startsWith('tenter') ? ' class="ours"' : ''} transform="translate(${x + NAME} ${y + HEAD + i * ROW})">`
      + `<text x="-8" y="12" text-anchor="end">${name}</text><rect width="${width}" height="15" rx="2"/>`
      + `<text x="${width + 6}" y="12">${number(value)}</text></g>`;
  });
  return [`<text class="title" x="${x}" y="${y + 16}">${title}</text>`, ...rows].join('\n');
}

export function chartOf({ agents, hooks, hook_peers: hookPeers }) {
  const bars = (key) => Object.entries(agents).map(([name, figures]) => [name, figures[key]]);
  const ours = hooks.filter(({ kind }) => kind === 'immediate').map((row) => ({ ...row, kind: 'tenter' }));
  const panels = [
    ['CPU a step, reply in one piece (µs)', bars('burst_us')],
    ['CPU a step, deltas paced (µs)', bars('paced_us')],
    ['Memory a session in flight (KiB)', bars('session_kib')],
    ['An async hook in a chain of ten (ns)', [...ours, ...hookPeers].filter(({ length }) => length === 10).map(({ kind, ns }) => [kind, ns / 10])],
  ];
  const rowHeight = HEAD + ROW * Math.max(...panels.map(([, rows]) => rows.length)) + MARGIN;
  const [width, height] = [2 * PANEL + MARGIN, 2 * rowHeight + MARGIN];
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" role="img">`,
    '<title>What agent runtimes cost. Shorter is better.</title>',
    `<style>${STYLE}\n</style>`,
    `<rect class="paper" width="${width}" height="${height}"/>`,
    ...panels.map((each, i) => panel(each, MARGIN + (i % 2) * PANEL, MARGIN + (i >> 1) * rowHeight)),
    '</svg>\n',
  ].join('\n');
}
