// Every change goes the same way: what it needs, a preview, a name and a reason, progress, and the result.
import { current, go } from './address.js';
import { call, finish, useToken } from './api.js';
import { button, byId, bytes, code, el, fill, notice, number } from './dom.js';

export const DECISIONS = {
  REPLAY: 'Replay',
  RECONCILE: 'Reconcile now',
  DID_NOT_HAPPEN: 'It did not happen',
  SUCCEEDED: 'Mark as succeeded',
  DISCARD: 'Discard',
};

const dialog = byId('dialog');
const field = (label, input) => el('label', {}, label, input);
const close = (label = 'Cancel') => button(label, () => dialog.close());

/** Returns what tells whether the dialog still shows this. */
function show({ title, subject }, body, ...actions) {
  const content = el('div', {}, el('h2', {}, title), el('p', { id: 'subject' }, subject), body,
    el('p', { id: 'trouble', role: 'alert', hidden: true }), el('div', { className: 'actions' }, actions));
  fill(dialog, content);
  if (!dialog.open) dialog.showModal();
  dialog.querySelector('input, textarea')?.focus();
  return () => dialog.open && content.isConnected;
}

/** What was done stays true if the page cannot be drawn anew. */
const redraw = () => go(current()).catch(() => {});

async function preview(about, kind, request) {
  const job = await call('preview-' + kind, { database: current().database, ...request });
  const before = dialog.open ? [...dialog.children] : null;
  let isShown;
  let plan;
  try {
    plan = await finish(job, done => {
      isShown ??= show(about, el('p', { id: 'progress' }), close());
      if (isShown()) byId('progress').textContent = `Looking at what this would do: ${number(done)} so far.`;
      else call('stop', { job }).catch(() => {});
    });
  } catch (failure) {
    // What was typed is still there to be mended.
    if (before) fill(dialog, before);
    throw failure;
  }
  if (!isShown || isShown()) confirm(about, job, plan);
}

function confirm(about, job, plan) {
  const who = el('input', { id: 'who', value: localStorage.getItem('who') ?? '', maxLength: 200, autocomplete: 'name' });
  const why = el('input', { id: 'why', maxLength: 900 });
  const rate = about.paced && el('input', { id: 'rate', type: 'number', min: 0, step: 'any', placeholder: 'as fast as possible' });
  const word = about.word && el('input', { id: 'word', autocomplete: 'off' });
  const proceed = button(about.title, async () => {
    if (!who.value.trim()) throw new Error('Give your name. It goes into the history.');
    if (word && word.value.trim() !== about.word) throw new Error(`Type ${about.word} to go on.`);
    if (rate?.validity?.badInput) throw new Error('The rate is not a number.');
    localStorage.setItem('who', who.value.trim());
    const running = await call('confirm', { job, who: who.value, why: why.value, rate: rate?.value ? Number(rate.value) : null });
    await follow({ title: about.title, subject: byId('subject').textContent, paced: about.paced, job: running, total: plan.applicable });
  }, 'primary');
  proceed.disabled = plan.applicable === 0;
  show(about, [
    plan.notes.map(text => el('p', {}, text)),
    plan.warnings.map(text => el('p', { className: 'error bad' }, text)),
    plan.applicable > 0 && [field('Your name', who), field('Why', why), rate && field('Cases a second', rate), word && field(`Type ${about.word}`, word)],
  ], close(), proceed);
}

/** The job is remembered, so that a reload finds its progress and its result again. */
async function follow(running) {
  sessionStorage.setItem('running', JSON.stringify(running));
  const bar = el('progress', { max: running.total, value: 0 });
  const count = el('p', { id: 'progress' });
  const isShown = show(running, [bar, count], close('Hide'), running.paced && button('Stop', () => call('stop', { job: running.job }), 'danger'));
  try {
    const lines = await finish(running.job, done => {
      bar.value = done;
      count.textContent = `${number(Math.min(done, running.total))} of ${number(running.total)} done.`;
      if (!dialog.open) notice(`${running.title}: ${count.textContent}`);
    });
    sessionStorage.removeItem('running');
    const staysOpen = isShown() && (running.paced || lines.length > 1);
    if (staysOpen) show(running, lines.map(text => el('p', { className: 'outcome' }, text)), close('Close'));
    else if (isShown()) dialog.close();
    await redraw();
    if (!staysOpen) notice(`${running.title}: ${lines.join(' ')}`);
  } catch (failure) {
    // A reload cuts the request off too, and the job is then still to be followed.
    if (failure.status) sessionStorage.removeItem('running');
    throw failure;
  }
}

export async function resume() {
  const running = sessionStorage.getItem('running');
  if (running) await follow(JSON.parse(running));
}

const ofCase = parked => ['Scope ', code(parked.scope), `, case ${parked.id}, key `, code(parked.key)];
const asSeen = ({ id, reason, attempt, contested, decisions }) => ({ id, reason, attempt, contested, decisions });

export function decideCase(decision, parked) {
  const about = { title: DECISIONS[decision], subject: ofCase(parked) };
  const request = { ...asSeen(parked), decision };
  if (decision !== 'SUCCEEDED' || !parked.step || parked.steps.find(step => step.step === parked.step)?.hasResult === false) {
    return preview(about, 'decision', request);
  }
  const result = el('textarea', { id: 'result', rows: 4, spellcheck: false });
  show(about, field('What the step returned, as JSON', result), close(),
    button('Preview', () => preview(about, 'decision', { ...request, result: result.value.trim() || null }), 'primary'));
}

export function decideGroup(decision, filter) {
  const subject = ['Scope ', code(filter.scope), `, all ${filter.reason} cases of the group `, code(filter.differences || filter.error),
    filter.tenant && [', of tenant ', code(filter.tenant)]];
  return preview({ title: DECISIONS[decision], subject, paced: true }, 'decision', { ...filter, decision });
}

const base64 = text => btoa(Array.from(new TextEncoder().encode(text), byte => String.fromCharCode(byte)).join(''));

export function correct(parked) {
  const about = { title: 'Correct and replay', subject: ofCase(parked) };
  const old = parked.recordValue ?? { text: '' };
  // A text area would change its line ends, and hide other control characters.
  const asText = 'text' in old && !/[^\P{Cc}\n\t]/u.test(old.text);
  const value = el('textarea', { id: 'value', rows: 12, spellcheck: false, value: asText ? old.text : old.base64 ?? base64(old.text) });
  show(about, [field(asText ? 'The value' : 'The value, in base64', value),
    el('p', { className: 'quiet' }, 'The Kafka key, the headers and the record’s place in its order stay.')], close(),
  button('Preview', () => {
    const edited = asText ? base64(value.value) : value.value.replace(/\s/g, '');
    if (!/^[\w+/]*={0,2}$/.test(edited) || edited.length % 4) throw new Error('That is not base64.');
    return preview(about, 'decision', { ...asSeen(parked), decision: 'REPLAY', value: edited });
  }, 'primary'));
}

export const eraseKey = (scope, text) => preview({ title: 'Erase', subject: ['Scope ', code(scope), ', key ', code(text)] }, 'erasure', { scope, text });

export const eraseTenant = (scope, tenant) =>
  preview({ title: 'Erase', subject: ['Scope ', code(scope), ', tenant ', code(tenant)], word: tenant }, 'erasure', { scope, tenant });

export function eraseKafkaKey(scope) {
  const key = el('input', { id: 'kafka-key' });
  show({ title: 'Erase', subject: ['Scope ', code(scope)] }, field('The Kafka key whose records are to be erased', key), close(), button('Preview', () =>
    preview({ title: 'Erase', subject: ['Scope ', code(scope), ', Kafka key ', code(key.value)] }, 'erasure', { scope, kafkaKey: key.value }), 'primary'));
}

export const reset = scope => preview({ title: 'Reset', subject: ['Scope ', code(scope)], word: scope }, 'reset', { scope });

export async function changeSend(name, send, done) {
  const changed = await call(name, { database: current().database, id: send.id });
  dialog.close();
  await redraw();
  notice(changed ? `Send ${send.id} ${done}.` : `Send ${send.id} is no longer refused, so nothing was changed.`);
}

export function discardSend(send) {
  show({ title: 'Discard send ' + send.id, subject: ['Scope ', code(send.scope), ', key ', code(send.key ?? '(null)')] }, [
    el('p', { className: 'error bad' }, `It will never reach ${send.topic}, although its work has committed.`),
    el('pre', {}, bytes(send.recordValue).slice(0, 10000)),
  ], close(), button('Discard', () => changeSend('discard-send', send, 'is discarded'), 'primary'));
}

export function askForToken() {
  const token = el('input', { id: 'token', type: 'password', autocomplete: 'off' });
  show({ title: 'This console needs its token', subject: 'An address that somebody sends you has none.' },
    field('The link that dedup console printed', token), button('Open', async () => {
      useToken(token.value);
      await call('scopes');
      dialog.close();
      await go(current());
    }, 'primary'));
}
