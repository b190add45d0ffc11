// A unified diff, file by file. A file's lines are drawn when it is opened.
import { el } from './dom.js';
import { longList, longText } from './long.js';

/**
 * @typedef {{text: string, kind: 'added' | 'removed' | 'place' | 'same', number?: number}} Line
 * @typedef {{name: string, status: string, lines: Line[]}} FilePatch
 */

/** Files are open from the start until they add up to this. */
const OPEN_LINES = 2000;
const FIRST_FILES = 1000;
const FIRST_CHARACTERS_OF_LINE = 2000;

/** Both sides have one name, unless the file was renamed. @param {string} heading */
function nameIn(heading) {
  const names = heading.slice('diff --git '.length);
  return names.slice(0, (names.length - 1) / 2).replace(/^("?)a\//, '$1');
}

/** Takes in a line that comes before a file's first hunk. @param {FilePatch} file @param {string} text */
function addHeader(file, text) {
  if (text.startsWith('new file mode')) file.status = 'added';
  if (text.startsWith('deleted file mode')) file.status = 'deleted';
  if (text.startsWith('rename to ')) file.name = text.slice('rename to '.length);
  if (!/^(index |--- |\+\+\+ |(new|deleted) file mode 100644$)/.test(text)) file.lines.push({ text, kind: 'place' });
}

/** What precedes the first file's heading is a file with no name. @param {string} patch */
function parse(patch) {
  /** @type {FilePatch[]} */
  const files = [{ name: '', status: '', lines: [] }];
  /** The next line's numbers, within a hunk. @type {{before: number, after: number} | undefined} */
  let next;
  for (const text of patch.replace(/\n$/, '').split('\n')) {
    const file = files[files.length - 1];
    if (text.startsWith('diff --git ')) {
      files.push({ name: nameIn(text), status: '', lines: [] });
      next = undefined;
    } else if (text.startsWith('@@')) {
      const [, before, after] = text.match(/^@@ -(\d+)\S* \+(\d+)/) ?? [];
      next = { before: Number(before), after: Number(after) };
      file.lines.push({ text, kind: 'place' });
    } else if (!next) {
      addHeader(file, text);
    } else if (text.startsWith('+')) {
      file.lines.push({ text, kind: 'added', number: next.after++ });
    } else if (text.startsWith('-')) {
      file.lines.push({ text, kind: 'removed', number: next.before++ });
    } else if (text === '' || text.startsWith(' ')) {
      next.before++;
      file.lines.push({ text, kind: 'same', number: next.after++ });
    } else {
      file.lines.push({ text, kind: 'place' });
    }
  }
  return files.filter(({ name, lines }) => name || lines.length > 0);
}

/** @param {Line[]} lines */
function linesView(lines) {
  // A carriage return is shown only where it can be the difference.
  const showsReturns = lines.some(({ text, kind }) => kind !== 'place' && !text.endsWith('\r'));
  return longList(el('pre', { className: 'patch', tabIndex: 0 }), lines, OPEN_LINES, 'line', ({ text, kind, number }) => {
    const view = longText(el('span', kind), (showsReturns ? text : text.replace(/\r$/, '')) || ' ', FIRST_CHARACTERS_OF_LINE);
    if (number) view.dataset.number = `${number}`;
    return view;
  });
}

/** @param {FilePatch} file @param {boolean} isOpen */
function fileView({ name, status, lines }, isOpen) {
  const count = (/** @type {string} */ wanted, /** @type {string} */ sign, /** @type {string} */ tone) => {
    const { length } = lines.filter(({ kind }) => kind === wanted);
    return length > 0 && el('span', `hint ${tone}`, `${sign}${length.toLocaleString('en')}`);
  };
  const view = el('details', { className: 'file', open: isOpen },
    el('summary', 'row', el('code', 'grow', name), status && el('span', 'hint', status), count('added', '+', 'good'), count('removed', '−', 'bad')));
  const draw = () => {
    if (view.open && view.children.length === 1) view.append(lines.length > 0 ? linesView(lines) : el('p', 'hint', 'The file is empty.'));
  };
  view.ontoggle = draw;
  draw();
  return view;
}

/** @param {string} patch */
export function patchView(patch) {
  let drawn = 0;
  return longList(el('div', 'diff'), parse(patch), FIRST_FILES, 'file', (file) => {
    if (!file.name) return linesView(file.lines);
    const isOpen = drawn < OPEN_LINES;
    drawn += file.lines.length;
    return fileView(file, isOpen);
  });
}
