// The page that starts a session, and the page of one.
import { account, follow, get, post, remove } from './api.js';
import { action, el, fill, pauseClicks, pill, plural, showInPlace, toast } from './dom.js';
import { Timeline } from './timeline.js';

/** Enter sends, and Shift-Enter starts a line. @param {string} label */
function messageBox(label) {
  const box = el('textarea', { placeholder: label, ariaLabel: label, required: true, rows: 1 });
  box.onkeydown = (event) => {
    if (event.key !== 'Enter' || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    box.form?.requestSubmit();
  };
  return box;
}

/** @returns {import('./main.js').Page} */
export function newSessionPage() {
  if (!account.roles.includes('use')) return { parts: [el('p', 'empty', 'This key cannot start sessions.')] };
  const task = messageBox('What should the agent do?');
  const workspace = el('input', { className: 'grow', placeholder: 'Workspace (a new one if empty)', ariaLabel: 'Workspace' });
  const onsubmit = action(async () => {
    if (!task.value.trim()) return;
    const { id } = await post('sessions', { workspace: workspace.value.trim() || null });
    await post(`sessions/${id}/messages`, { text: task.value });
    location.hash = `#/sessions/${id}`;
  });
  const form = el('form', { className: 'column welcome', onsubmit },
    el('h1', {}, 'Start a session'), task, el('div', 'row', workspace, el('button', 'primary', 'Start')));
  return { parts: [el('div', 'scroll', form)] };
}

/** @param {string} id @param {{to_step: number} | {redo: true}} how */
async function undo(id, how) {
  const report = await post(`sessions/${id}/undo`, how);
  const kept = [...report.left_alone, ...report.failed].map(({ path, reason }) => ` Left alone: ${path} (${reason}).`);
  const gaps = report.not_undoable.map((/** @type {number} */ step) => ` Step ${step} has no snapshot.`);
  toast(`Restored ${plural(report.restored.length, 'file')} and removed ${report.removed.length}.${[...kept, ...gaps].join('')}`);
  return report;
}

/** @param {string} id */
function composer(id) {
  const box = messageBox('Send a message');
  const ifBusy = el('select', { ariaLabel: 'While the agent works' },
    el('option', { value: 'steer' }, 'Steer'), el('option', { value: 'queue' }, 'Queue'),
    el('option', { value: 'interrupt' }, 'Interrupt'));
  const onsubmit = action(async () => {
    await post(`sessions/${id}/messages`, { text: box.value, if_busy: ifBusy.value });
    box.value = '';
    if (!ifBusy.hidden && ifBusy.value !== 'interrupt') toast('Stored. It appears here when the agent takes it.');
  });
  const form = el('form', { className: 'bottom row', onsubmit, hidden: !account.roles.includes('use') },
    box, ifBusy, el('button', 'primary', 'Send'));
  return { form, ifBusy };
}

/** @param {string} id @param {AbortSignal} signal @returns {import('./main.js').Page} */
export function sessionPage(id, signal) {
  const title = el('h1', 'clip');
  const status = el('span', 'status');
  const details = el('p', 'hint clip');
  const button = (/** @type {string} */ label, /** @type {() => Promise<unknown>} */ work) => {
    const made = el('button', { onclick: action(work), hidden: !account.roles.includes('use') }, label);
    showInPlace(made, false);
    return made;
  };
  const cancel = button('Cancel run', () => post(`sessions/${id}/cancel`));
  const undoAll = button('Undo all', async () => {
    if (confirm('Put every file that this session changed back as it was?')) await undoAndShow({ to_step: 1 });
  });
  const redo = button('Redo', () => undoAndShow({ redo: true }));
  const erase = button('Delete', async () => {
    if (!confirm('Delete this session, with its trail and its snapshots? Its workspace stays.')) return;
    await remove(`sessions/${id}`);
    location.hash = '#/';
  });
  const { form, ifBusy } = composer(id);
  const timeline = new Timeline(id, (step) => undoAndShow({ to_step: step }));
  /** @type {(how: Parameters<typeof undo>[1]) => Promise<void>} */
  const undoAndShow = async (how) => timeline.showUndo(await undo(id, how));
  const scroller = el('div', 'scroll', timeline.element);

  let hasHadButtons = false;
  follow(id, signal, (events) => {
    hasHadButtons ||= timeline.element.querySelector('button') !== null;
    if (hasHadButtons) pauseClicks(scroller);
    const wasAtEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 80;
    for (const event of events) timeline.add(event);
    if (wasAtEnd) scroller.scrollTop = scroller.scrollHeight;
    if (events.some(({ type }) => /^(run|approval)_/.test(type))) dispatchEvent(new Event('changed'));
  }).catch((error) => fill(scroller, el('p', 'empty', error.message)));

  async function refresh() {
    /** @type {import('./api.js').Session} */
    const session = await get(`sessions/${id}`);
    const isIdle = session.status === 'idle';
    const about = `${id} · ${session.workspace}`;
    fill(title, session.title || 'No message yet');
    fill(status, pill(session.status));
    if (details.textContent !== about) fill(details, about);
    showInPlace(cancel, !isIdle);
    showInPlace(erase, isIdle);
    showInPlace(undoAll, isIdle && session.steps > 0);
    showInPlace(redo, isIdle && timeline.hasUndo);
    ifBusy.hidden = isIdle;
  }

  const top = el('div', 'top', el('div', 'row', title, status, cancel, redo, undoAll, erase), el('div', 'row', details, timeline.tools));
  return { parts: [top, scroller, form], refresh };
}
