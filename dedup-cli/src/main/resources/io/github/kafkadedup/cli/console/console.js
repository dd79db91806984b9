'use strict';

// The token leaves the address bar at once, and lasts as long as the tab.
if (location.hash.length > 1) {
  sessionStorage.setItem('token', location.hash.slice(1));
  history.replaceState(null, '', '/');
}

const DECISIONS = {
  REPLAY: 'Replay',
  RECONCILE: 'Reconcile now',
  DID_NOT_HAPPEN: 'It did not happen',
  SUCCEEDED: 'Mark as succeeded',
  DISCARD: 'Discard',
};
const view = { scope: null, reason: null, error: null, text: '', open: null };
const byId = id => document.getElementById(id);

/** The only way that anything gets onto the page. Children become nodes or text, never markup. */
function el(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat().filter(child => child !== null && child !== undefined && child !== false));
  return node;
}

/** Shows control characters, and those that turn text around, as escapes. */
const visible = text => text.replace(/[^\P{Cc}\n\t]|\p{Cf}/gu, c => '\\u' + c.codePointAt(0).toString(16).padStart(4, '0'));
const bytes = value => value === null ? '(null)' : 'text' in value ? visible(value.text) : 'base64 ' + value.base64;
const time = instant => instant ? instant.replace('T', ' ').replace('Z', ' UTC') : '';
const badge = word => el('span', { className: 'badge ' + word }, word);
const button = (label, action, className = '') => el('button', { type: 'button', className, onclick: guarded(action) }, label);

function notice(text, bad) {
  Object.assign(byId('notice'), { textContent: text, hidden: !text, className: bad ? 'bad' : '' });
}

function guarded(action) {
  return event => {
    event?.preventDefault();
    event?.stopPropagation();
    notice('');
    return Promise.resolve(action()).catch(failure => notice(failure.message, true));
  };
}

async function call(name, request = {}) {
  const response = await fetch('/api/' + name, {
    method: 'POST',
    headers: { Authorization: 'Bearer ' + sessionStorage.getItem('token') },
    body: JSON.stringify(request),
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

function table(headings, rows) {
  return el('table', {}, el('thead', {}, el('tr', {}, headings.map(text => el('th', {}, text)))), el('tbody', {}, rows));
}

const row = (properties, ...cells) => el('tr', properties, cells.map(cell => el('td', {}, cell)));

function caseRow(parked) {
  const open = () => showCase(parked.id);
  const line = row({ className: 'pick', onclick: guarded(open) },
    button('#' + parked.id, open, 'link'), badge(parked.reason), el('span', {}, el('code', {}, parked.key), parked.step && el('span', { className: 'quiet' }, ' at step ' + visible(parked.step))),
    el('span', { className: 'quiet' }, time(parked.opened)), parked.next);
  line.dataset.case = parked.id;
  return line;
}

const caseTable = cases => table(['Case', 'Reason', 'Key', 'Opened', 'Next'], cases.map(caseRow));

function decisionButtons(reason, selection) {
  const fitting = reason === 'UNKNOWN' ? ['RECONCILE', 'DID_NOT_HAPPEN'] : reason === 'HELD' ? [] : ['REPLAY'];
  return el('div', { className: 'actions' }, [...fitting, 'SUCCEEDED', 'DISCARD'].map(decision =>
    button(DECISIONS[decision], () => preview(decision, { ...selection, result: resultFor(decision, selection) }), decision === 'DISCARD' ? 'danger' : '')));
}

const resultFor = (decision, selection) => decision === 'SUCCEEDED' && selection.id && byId('result')?.value.trim() || null;

async function refresh() {
  const scopes = await call('scopes');
  view.scope ??= (scopes.find(scope => scope.open + scope.refused > 0) ?? scopes[0])?.scope;
  byId('scopes').replaceChildren(...scopes.map(scope => button([
    el('span', { className: 'name' }, scope.scope),
    el('span', { className: scope.open + scope.refused ? 'count some' : 'count' }, (scope.open + scope.refused).toLocaleString()),
    el('small', {}, scope.open ? `${scope.forAPerson.toLocaleString()} for a person, oldest ${scope.oldest}` : scope.refused ? 'sends are refused' : 'nothing open'),
  ], () => go({ scope: scope.scope, reason: null, error: null, text: '', open: null }), scope.scope === view.scope ? 'chosen' : '')));
  const scope = scopes.find(each => each.scope === view.scope);
  byId('title').textContent = scope ? scope.scope : 'No scopes yet';
  if (!scope) return;
  byId('facts').textContent = [scope.key, 'retention ' + scope.retention, !scope.reconciler && 'no reconciler',
    scope.sends > 0 && `${scope.sends.toLocaleString()} sends in the outbox`].filter(Boolean).join(' · ');
  byId('text').value = view.text;
  byId('list').replaceChildren(...(view.text ? await found() : [...await refusedSends(scope), ...await openCases(scope)]));
  await showCase(view.open);
}

function go(change) {
  Object.assign(view, change);
  return refresh();
}

async function found() {
  const { keys, cases, partial, meaning } = await call('find', { scope: view.scope, text: view.text });
  const heading = text => el('h3', {}, partial ? text + ': partial matches, which may be other keys' : text);
  return [
    partial && el('p', { className: 'empty' }, 'No key is exactly that. ' + meaning),
    keys.length > 0 && heading('In the inbox'),
    keys.length > 0 && table(['Key', 'State', 'Attempt', 'Changed'], keys.map(key =>
      row({}, el('code', {}, key.key), badge(key.state), String(key.attempt), time(key.changed)))),
    cases.length > 0 && heading('Cases'),
    cases.length > 0 && caseTable(cases),
  ].filter(Boolean);
}

async function refusedSends(scope) {
  if (!scope.refused) return [];
  const sends = await call('sends', { scope: scope.scope });
  const change = async (name, send, done) => {
    const changed = await call(name, { id: send.id });
    await refresh();
    notice(changed ? `Send ${send.id} ${done}.` : `Send ${send.id} is no longer refused, so nothing was changed.`);
  };
  const discard = send => {
    const dialog = byId('dialog');
    dialog.replaceChildren(el('div', {},
      el('h2', {}, 'Discard send ' + send.id),
      el('p', { className: 'error bad' }, `It will never reach ${send.topic}, although its work has committed.`),
      el('pre', {}, bytes(send.recordValue).slice(0, 10000)),
      el('p', { className: 'actions' }, button('Cancel', () => dialog.close()), button('Discard', () => {
        dialog.close();
        return change('discard-send', send, 'is discarded');
      }, 'primary'))));
    dialog.showModal();
  };
  return [
    el('h3', {}, 'Sends that the broker refuses' + (scope.refused > sends.length ? `: the first ${sends.length} of ${scope.refused.toLocaleString()}` : '')),
    Object.assign(table(['Send', 'Topic and key', 'Why', 'Behind it', ''], sends.map(send => row({},
      '#' + send.id, el('code', {}, send.topic + ' ' + (send.key ?? '')), send.error, String(send.behind),
      el('div', { className: 'actions' },
        button('Retry', () => change('retry-send', send, 'will be tried again')), button('Discard', () => discard(send), 'danger'))))), { id: 'sends' }),
  ];
}

async function openCases(scope) {
  const filter = { scope: view.scope, reason: view.reason, error: view.error };
  const [groups, cases] = await Promise.all([call('groups', { scope: view.scope }), call('cases', filter)]);
  if (!groups.length) return [el('p', { className: 'empty' }, scope.refused ? 'No open cases.' : 'No open cases. Nothing needs you here.')];
  const list = caseTable(cases);
  let last = cases.at(-1);
  const more = button('Show more', async () => {
    const page = await call('cases', { ...filter, after: last.id });
    list.tBodies[0].append(...page.map(caseRow));
    last = page.at(-1);
    more.hidden = page.length < 50;
  });
  more.hidden = cases.length < 50;
  return [
    el('h3', {}, 'Open cases by reason and error'),
    el('div', { className: 'groups' }, groups.map(group => {
      const chosen = group.reason === view.reason && group.error === view.error;
      return button([el('strong', {}, group.cases.toLocaleString()), badge(group.reason), el('small', {}, group.error)],
        () => go(chosen ? { reason: null, error: null } : { reason: group.reason, error: group.error }), chosen ? 'chosen' : '');
    })),
    el('div', { className: 'bar' }, el('h3', {}, view.reason ? 'This group' : 'All open cases'),
      view.reason ? decisionButtons(view.reason, filter) : el('span', { className: 'quiet' }, 'Pick a group to decide all of it')),
    list,
    more,
  ];
}

async function showCase(id) {
  view.open = id;
  document.querySelectorAll('main tr[data-case]').forEach(line => line.classList.toggle('chosen', line.dataset.case === String(id)));
  if (id === null) {
    byId('detail').hidden = true;
    return;
  }
  const parked = await call('case', { id });
  const facts = pairs => el('dl', {}, pairs.filter(pair => pair[1]).flatMap(([name, value]) => [el('dt', {}, name), el('dd', {}, value)]));
  const replayable = parked.payload === 'original' || parked.payload === 'in-hand';
  const hasRecord = replayable || parked.recordKey !== null || parked.recordValue !== null;
  byId('detail').replaceChildren(el('div', {},
    el('div', { className: 'bar' }, el('h2', {}, 'Case ' + parked.id + ' ', badge(parked.reason)), button('Close', () => showCase(null), 'link')),
    el('p', { className: parked.contested ? 'error bad' : 'error' }, parked.error),
    parked.steps.length > 0 && el('h3', {}, 'Steps'),
    el('ol', { id: 'steps' }, parked.steps.map(step => el('li', {},
      el('strong', {}, visible(step.step)), ' ', badge(step.state), step.result && el('div', {}, el('code', {}, visible(step.result)))))),
    !parked.closed && parked.step && el('p', { className: 'quiet' }, `A verdict settles only the step ${visible(parked.step)}, and the work goes on.`),
    !parked.closed && parked.step && parked.steps.find(step => step.step === parked.step)?.hasResult !== false
      && el('input', { id: 'result', placeholder: 'If it succeeded: its result, as JSON', ariaLabel: 'Result' }),
    !parked.closed && decisionButtons(parked.reason, { id, reason: parked.reason, attempt: parked.attempt, contested: parked.contested, decisions: parked.decisions }),
    facts([['Key', parked.key], ['Message id', parked.messageId], ['Position', parked.position],
      ['Inbox', parked.inbox ? `${parked.inbox.state}, attempt ${parked.inbox.attempt}` : 'no row'], ['Next', parked.next]]),
    el('h3', {}, `Record (${parked.payload})`),
    hasRecord && !replayable && el('p', { className: 'quiet' }, 'It cannot be replayed: the topic has lost its bytes, and this is only what the listener got.'),
    hasRecord && facts([['Kafka key', bytes(parked.recordKey)], ...parked.recordHeaders.map(header => [visible(header.name), bytes(header.value)])]),
    hasRecord && el('pre', { id: 'payload' }, bytes(parked.recordValue)),
    el('h3', {}, 'History'),
    el('ol', { id: 'history' }, parked.history.map(event => el('li', {},
      el('strong', {}, event.what), el('span', { className: 'quiet' }, ` by ${event.who}, ${time(event.at)}`), el('div', {}, event.why)))),
    parked.behind.length > 0 && el('h3', {}, 'Held behind it'),
    el('ul', { id: 'behind' }, parked.behind.map(held => el('li', {}, button('#' + held.id, () => showCase(held.id), 'link'), ' ', el('code', {}, held.key)))),
  ));
  byId('detail').hidden = false;
}

const tally = results => results.map(result =>
  `${result.cases.toLocaleString()} ${result.result === 'APPLIED' ? '' : 'left alone, because '}${result.meaning}`).join('; ');

async function preview(decision, selection) {
  const dialog = byId('dialog');
  const plan = await call('preview', { ...selection, decision });
  const why = el('input', { id: 'why', placeholder: 'Why? This goes into the history.', ariaLabel: 'Why', maxLength: 1000 });
  const confirm = button(DECISIONS[decision], async () => {
    dialog.close();
    notice('Deciding…');
    const { results, earlier } = await call('confirm', { preview: plan.preview, why: why.value });
    const outcome = [`${DECISIONS[decision]}: ${tally(results)}.`, ...earlier].join(' ');
    // What was decided stays true if the page cannot be drawn anew.
    await refresh().then(() => notice(outcome), failure => notice(`${outcome} The page is out of date: ${failure.message}`, true));
  }, 'primary');
  confirm.disabled = plan.applicable === 0;
  dialog.replaceChildren(el('div', {},
    el('h2', {}, DECISIONS[decision]),
    el('p', {}, `This applies to ${plan.applicable.toLocaleString()} ${plan.applicable === 1 ? 'case' : 'cases'}. Nothing has changed yet.`),
    plan.results.filter(result => result.result !== 'APPLIED').map(result => el('p', { className: 'quiet' }, `${result.cases} left alone: ${result.meaning}.`)),
    plan.earlier.map(text => el('p', { className: 'error' }, text)),
    plan.applicable > 0 && plan.warning && el('p', { className: 'error bad' }, plan.warning),
    why,
    el('div', { className: 'actions' }, button('Cancel', () => dialog.close()), confirm)));
  dialog.showModal();
}

byId('search').onsubmit = guarded(() => go({ text: byId('text').value, open: null }));
guarded(refresh)();
