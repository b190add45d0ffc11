// A box whose text is kept as a draft.
import { el } from './dom.js';

/**
 * Enter sends, and Shift-Enter starts a line.
 * @param {string} label @param {string} text @param {(text: string) => void} onInput
 */
export function messageBox(label, text, onInput) {
  const box = el('textarea', { placeholder: label, ariaLabel: label, rows: 1, value: text });
  box.oninput = () => onInput(box.value);
  box.onkeydown = (event) => {
    if (event.key !== 'Enter' || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    box.form?.requestSubmit();
  };
  return box;
}
