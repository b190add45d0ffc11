// The page of one session: its header, its live timeline and its message box.
import { isRefusal, poll, post } from './api.js';
import { Composer } from './composer.js';
import { el, fill, pauseClicks, plural, toast } from './dom.js';
import { SessionHeader } from './session_header.js';
import { follow } from './stream.js';
import { Timeline } from './timeline.js';

/** @param {string} id @param {{to_step: number} | {redo: true}} how */
async function undo(id, how) {
  const report = await post(`sessions/${id}/undo`, how);
  const kept = [...report.left_alone, ...report.failed].map(({ path, reason }) => ` Left alone: ${path} (${reason}).`);
  const gaps = report.not_undoable.map((/** @type {number} */ step) => ` Step ${step} has no snapshot.`);
  toast(`Restored ${plural(report.restored.length, 'file')} and removed ${report.removed.length}.${[...kept, ...gaps].join('')}`);
  return report;
}

/**
 * Gives a function that makes a change, and keeps the end in view unless the reader has scrolled away from it.
 * @param {HTMLElement} scroller
 */
function keepingAtEnd(scroller) {
  const isAtEnd = () => scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 80;
  // PageUp scrolls by degrees, and a new word would otherwise pull its first degree back.
  let isLeaving = false;
  let top = 0;
  scroller.addEventListener('scroll', () => {
    isLeaving = scroller.scrollTop < top && scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight > 1;
    top = scroller.scrollTop;
  });
  return (/** @type {() => unknown} */ change) => {
    const follows = !isLeaving && isAtEnd();
    change();
    if (follows) scroller.scrollTop = scroller.scrollHeight;
  };
}

/** @param {string} id @param {AbortSignal} signal @returns {import('./main.js').Page} */
export function sessionPage(id, signal) {
  /** @type {(how: Parameters<typeof undo>[1]) => Promise<void>} */
  const undoAndShow = async (how) => timeline.showUndo(await undo(id, how));
  const timeline = new Timeline(id, (step) => undoAndShow({ to_step: step }));
  const header = new SessionHeader(id, undoAndShow, timeline.tools);
  const composer = new Composer(id);
  const scroller = el('div', { className: 'scroll', role: 'group', ariaLabel: 'Session' }, timeline.element);
  const keepAtEnd = keepingAtEnd(scroller);
  composer.element.onkeydown = ({ key }) => {
    if (key === 'PageUp' || key === 'PageDown') scroller.scrollBy(0, (key === 'PageUp' ? -0.9 : 0.9) * scroller.clientHeight);
  };

  let isGone = false;
  /** @param {unknown} error */
  function onFailure(error) {
    if (!isRefusal(error, 404)) throw error;
    isGone = true;
    header.showDeleted();
    composer.close();
    fill(scroller, el('p', 'empty', header.element.hidden ? 'There is no such session. It may have been deleted.' : 'This session has been deleted.'));
  }

  let hasHadButtons = false;
  follow(id, signal, (events) => {
    hasHadButtons ||= timeline.element.querySelector('button') !== null;
    if (hasHadButtons) pauseClicks(scroller);
    for (const event of events) header.add(event);
    keepAtEnd(() => {
      for (const event of events) timeline.add(event);
    });
    if (events.some(({ type }) => /^(run_|approval_|steered|undone)/.test(type))) dispatchEvent(new Event('changed'));
  }).catch(onFailure).catch((error) => fill(scroller, el('p', 'empty', error.message)));

  async function refresh() {
    /** @type {import('./api.js').Session} */
    const session = await poll(`sessions/${id}`);
    const queued = await composer.fetchQueued(session);
    if (isGone) return;
    keepAtEnd(() => {
      header.show(session, timeline);
      composer.show(session, queued);
    });
  }

  return { parts: [header.element, scroller, composer.element], refresh: () => isGone || refresh().catch(onFailure) };
}
