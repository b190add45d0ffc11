// Bytes from the server, shown or saved. None of them is ever loaded as a document.
import { request } from './api.js';
import { el } from './dom.js';

/** @typedef {{sha256: string, media_type: string, width: number, height: number}} ImageInfo */

/** A canvas only takes pixels, and the policy need allow no `blob:` for it. @param {HTMLCanvasElement} canvas @param {Blob} bytes */
export async function draw(canvas, bytes) {
  const bitmap = await createImageBitmap(bytes);
  Object.assign(canvas, { width: bitmap.width, height: bitmap.height });
  canvas.getContext('bitmaprenderer')?.transferFromImageBitmap(bitmap);
}

/** @param {Blob | string} content @param {string} name */
export function save(content, name) {
  const href = URL.createObjectURL(new Blob([content], { type: 'application/octet-stream' }));
  el('a', { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** It is fetched when it comes into view. A click makes it larger. @param {string} session @param {ImageInfo} image */
function imageView(session, { sha256, media_type: type, width, height }) {
  const about = `${type}, ${width} × ${height} pixels`;
  const canvas = el('canvas', { role: 'img', ariaLabel: about, width, height });
  const view = el('button', { className: 'picture', title: about, ariaExpanded: 'false' }, canvas);
  view.onclick = () => {
    view.ariaExpanded = `${view.ariaExpanded !== 'true'}`;
  };
  const observer = new IntersectionObserver(async (entries) => {
    if (!entries.some(({ isIntersecting }) => isIntersecting)) return;
    observer.disconnect();
    try {
      await draw(canvas, await request(`sessions/${session}/images/${sha256}`, {}, (response) => response.blob()));
    } catch (error) {
      view.replaceWith(el('p', 'hint', `An image (${about}) cannot be shown: ${/** @type {Error} */ (error).message}`));
    }
  });
  observer.observe(view);
  return view;
}

/** @param {string} session @param {ImageInfo[] | undefined} images */
export const imagesView = (session, images) => images && el('div', 'pictures', ...images.map((image) => imageView(session, image)));
