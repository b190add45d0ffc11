// A unified diff, line by line.
import { el } from './dom.js';

/** @param {string} patch @param {number} [maxLines] */
export function patchView(patch, maxLines = Infinity) {
  const lines = patch.trimEnd().split('\n');
  let isInHunk = false;
  const rows = lines.slice(0, maxLines).map((line) => {
    if (line.startsWith('diff ') || line.startsWith('@@')) isInHunk = line.startsWith('@@');
    if (!isInHunk && /^(index |--- |\+\+\+ )/.test(line)) return null;
    const kind = !isInHunk || line.startsWith('@@') ? 'place' : { '+': 'added', '-': 'removed' }[line[0]];
    return el('span', kind ?? '', line || ' ');
  });
  const view = el('pre', { className: 'patch', tabIndex: 0 });
  for (const row of rows) if (row) view.append(row);
  if (lines.length > maxLines) view.append(el('span', 'place', `${lines.length - maxLines} more lines`));
  return view;
}
