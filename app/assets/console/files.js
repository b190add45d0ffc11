// A panel over a session's workspace: browse, view, download and upload.
import { ApiError, get, hasRole, request } from './api.js';
import { action, el, fill, plural } from './dom.js';
import { queryOf, timeView } from './links.js';
import { longText } from './long.js';
import { draw, save } from './media.js';

/** @typedef {{path: string, type: string, modified: string, size?: number, target?: string, denied?: boolean}} Entry */

const PAGE_SIZE = 500;
/** A transfer may be of gigabytes. */
const TRANSFER = { patience: 6 * 3_600_000 };
const MAX_TEXT_BYTES = 2 ** 20;
const MAX_IMAGE_BYTES = 32 * 2 ** 20;

/** @param {string} path */
const nameOf = (path) => path.slice(path.lastIndexOf('/') + 1);

/** @param {number} bytes */
function sizeText(bytes) {
  if (bytes < 1024) return plural(bytes, 'byte');
  const power = Math.min(Math.floor(Math.log2(bytes) / 10), 3);
  return `${(bytes / 1024 ** power).toFixed(1)} ${['', 'KiB', 'MiB', 'GiB'][power]}`;
}

/** Reads just past `limit`, and no further. @param {Response} response @param {number} limit */
async function startOf(response, limit) {
  const reader = /** @type {ReadableStream<Uint8Array<ArrayBuffer>>} */ (response.body).getReader();
  const chunks = [];
  for (let size = 0; size <= limit;) {
    const { value } = await reader.read();
    if (!value) break;
    chunks.push(value);
    size += value.length;
  }
  await reader.cancel();
  return new Blob(chunks);
}

/** HTML and SVG are text here, like any other. @param {Blob} start */
async function textView(start) {
  const bytes = new Uint8Array(await start.slice(0, MAX_TEXT_BYTES).arrayBuffer());
  const encoding = { '255,254': 'utf-16le', '254,255': 'utf-16be' }[bytes.subarray(0, 2).join()] ?? 'utf-8';
  const text = new TextDecoder(encoding).decode(bytes);
  if (start.size === 0) return [el('p', 'empty', 'This file is empty.')];
  if (text.includes('\0')) return [el('p', 'empty', 'This file is not text. Download it to open it.')];
  return [start.size > MAX_TEXT_BYTES && el('p', 'hint', `This is the first ${sizeText(MAX_TEXT_BYTES)}. Download the file for the rest.`),
    longText(el('pre', 'content'), text)];
}

/** @param {string} path @param {Response} response */
async function contentView(path, response) {
  if (!/\.(png|jpe?g|gif|webp|bmp|ico|avif)$/i.test(path)) return textView(await startOf(response, MAX_TEXT_BYTES));
  const bytes = await startOf(response, MAX_IMAGE_BYTES);
  const canvas = el('canvas', { role: 'img', ariaLabel: nameOf(path) });
  return bytes.size > MAX_IMAGE_BYTES ? textView(bytes) : draw(canvas, bytes).then(() => [canvas], () => textView(bytes));
}

class FilesPanel {
  #trail = el('div', { className: 'trail grow', role: 'navigation', ariaLabel: 'Path' });
  #actions = el('div', 'row');
  #status = el('p', { className: 'prose', role: 'status' });
  #content = el('div', { className: 'scroll', tabIndex: -1 });
  element = el('dialog', { className: 'files', ariaLabel: 'Files' },
    el('div', 'top stack',
      el('div', 'row', el('h1', 'grow', 'Files'), el('button', { onclick: () => this.element.close() }, 'Close')),
      el('div', 'row wrap', this.#trail, this.#actions), this.#status),
    this.#content);

  /** Counts the places visited, so that a slow answer does not replace a later one. */
  #visits = 0;

  /** @param {string} session */
  constructor(session) {
    this.base = `sessions/${session}`;
    this.session = session;
    // The page's shortcuts would leave the session.
    this.element.onkeydown = (event) => event.stopPropagation();
    this.element.onclose = () => this.element.remove();
  }

  /** @param {string} path @param {string} [from] The entry that gets the focus. */
  openFolder(path, from) {
    const picker = el('input', { type: 'file', multiple: true, hidden: true });
    picker.onchange = this.#handler(() => this.#upload(path, [...picker.files ?? []]).finally(() => { picker.value = ''; }));
    const archive = `${this.base}/archive${queryOf({ path, gzip: 'true' })}`;
    return this.#visit(path, [
      picker, el('button', { onclick: () => picker.click() }, 'Upload'),
      el('button', { onclick: this.#handler(() => this.#download(archive, `${nameOf(path) || this.session}.tar.gz`)) }, 'Download all'),
    ], async () => {
      const list = el('div', 'entries');
      await this.#listPage(list, path);
      return [list.hasChildNodes() ? list : el('p', 'empty', 'This folder is empty.')];
    }, from);
  }

  /** @param {Entry} entry */
  #openFile({ path }) {
    const download = el('button', { onclick: this.#handler(() => this.#download(this.#routeOf(path), nameOf(path))) }, 'Download');
    return this.#visit(path, [download], () => request(this.#routeOf(path), {}, (response) => contentView(path, response)));
  }

  /** @param {Entry} entry */
  async #open(entry) {
    const isFolder = entry.type === 'folder' || (entry.type === 'symlink' &&
      await get(`${this.base}/files${queryOf({ path: entry.path, depth: 1, limit: 1 })}`).then(() => true, () => false));
    await (isFolder ? this.openFolder(entry.path) : this.#openFile(entry));
  }

  /** @param {string} path @param {HTMLElement[]} actions @param {() => Promise<import('./dom.js').Child[]>} load @param {string} [from] */
  async #visit(path, actions, load, from) {
    const visit = ++this.#visits;
    const parts = await load().catch((error) => [el('p', 'empty error', error.message)]);
    if (visit !== this.#visits) return;
    const names = path ? path.split('/') : [];
    const pathTo = (/** @type {number} */ depth) => names.slice(0, depth).join('/');
    fill(this.#trail, ...['Workspace', ...names].map((name, depth) => (depth === names.length
      ? el('strong', { ariaCurrent: 'location' }, name)
      : el('span', {}, el('button', { className: 'plain link', onclick: () => this.openFolder(pathTo(depth), pathTo(depth + 1)) }, name), ' / '))));
    fill(this.#actions, ...actions);
    fill(this.#status);
    fill(this.#content, ...parts);
    this.#content.scrollTop = 0;
    ([...this.#content.querySelectorAll('button')].find(({ value }) => value === from) ?? this.#content).focus();
  }

  /** @param {HTMLElement} list @param {string} path @param {string} [after] */
  async #listPage(list, path, after) {
    /** @type {{data: Entry[], next?: string}} */
    const { data, next } = await get(`${this.base}/files${queryOf({ path, depth: 1, limit: PAGE_SIZE, after })}`);
    // Only what is known whole can be put in another order.
    if (!after && !next) data.sort((a, b) => Number(b.type === 'folder') - Number(a.type === 'folder'));
    const rows = data.map((entry) => this.#entryView(entry));
    list.append(...rows);
    if (after) rows[0]?.focus();
    if (!next) return;
    const more = el('button', 'more', 'Show more');
    more.onclick = this.#handler(() => this.#listPage(list, path, next).then(() => more.remove()));
    list.append(more);
  }

  /** @param {Entry} entry */
  #entryView(entry) {
    const { path, type, size, target, denied, modified } = entry;
    return el('button', { className: `entry ${type}`, value: path, disabled: type === 'other', onclick: this.#handler(() => this.#open(entry)) },
      el('code', {}, nameOf(path), type === 'folder' && '/', target && el('span', 'hint', ` → ${target}`)),
      denied ? el('span', 'pill denied', 'denied') : el('span', 'hint', size !== undefined && sizeText(size)),
      el('span', 'hint when', timeView(modified)));
  }

  /** @param {string} path */
  #routeOf(path) {
    return `${this.base}/files/${path.split('/').map(encodeURIComponent).join('/')}`;
  }

  /** @param {string} route @param {string} name */
  async #download(route, name) {
    fill(this.#status, el('span', 'hint', `Downloading ${name}…`));
    save(await request(route, TRANSFER, (response) => response.blob()), name);
    fill(this.#status);
  }

  /** @param {string} path */
  async #exists(path) {
    try {
      await request(this.#routeOf(path), {}, (response) => response.body?.cancel());
      return true;
    } catch (error) {
      return !(error instanceof ApiError && error.status === 404);
    }
  }

  /** @param {string} folder @param {File[]} files */
  async #upload(folder, files) {
    const visit = this.#visits;
    const failures = [];
    let uploaded = 0;
    for (const file of files) {
      const path = folder ? `${folder}/${file.name}` : file.name;
      if (await this.#exists(path) && !confirm(`Replace ${path}? Undo does not take back an upload.`)) continue;
      fill(this.#status, el('span', 'hint', `Uploading ${file.name}…`));
      try {
        const headers = { 'content-type': 'application/octet-stream' };
        await request(this.#routeOf(path), { ...TRANSFER, method: 'PUT', body: file, headers }, (response) => response.json());
        uploaded++;
      } catch (error) {
        failures.push(el('span', 'error', `\n${file.name}: ${/** @type {Error} */ (error).message}`));
      }
    }
    if (visit === this.#visits) await this.openFolder(folder);
    fill(this.#status, el('span', 'hint', `Uploaded ${plural(uploaded, 'file')}.`), ...failures);
  }

  /** A toast would lie under the panel. @param {() => Promise<unknown>} work */
  #handler(work) {
    return action(() => work().catch((error) => fill(this.#status, el('span', 'error', error.message))));
  }
}

/** Files take the role `use`. @param {string} session */
export function filesButton(session) {
  if (!hasRole('use')) return null;
  const button = el('button', { ariaHasPopup: 'dialog' }, 'Files');
  button.onclick = () => {
    const panel = new FilesPanel(session);
    button.after(panel.element);
    panel.element.showModal();
    panel.openFolder('');
  };
  return button;
}
