// The middle of the page: a scope's tabs, its cases, and what a search has found.
import { go, link, placeOf } from './address.js';
import { call } from './api.js';
import { changeSend, decideGroup, DECISIONS, discardSend, eraseKafkaKey, eraseKey, eraseTenant, reset } from './dialogs.js';
import { badge, button, code, el, empty, fill, guarded, number, quiet, row, table, time, visible } from './dom.js';

const PAGE = 50;
const TABS = {
  person: { title: 'Waits for a person', standing: 'FOR_A_PERSON', count: 'forAPerson', none: 'No case waits for a person.' },
  recovering: { title: 'Recovering', standing: 'RECOVERING', count: 'recovering', none: 'No case is being tried again.' },
  held: { title: 'Held', standing: 'HELD', count: 'held', none: 'No record is held.' },
  closed: { title: 'Closed', none: 'No closed cases.' },
  upkeep: { title: 'Erase and reset' },
};

const tabOf = view => Object.hasOwn(TABS, view.tab) ? view.tab : 'person';
const filterOf = view => ({ ...placeOf(view), standing: TABS[tabOf(view)].standing, reason: view.reason, error: view.error, differences: view.differences });

export async function loadList(view) {
  const place = placeOf(view);
  const after = Number(view.after ?? 0);
  if (view.find) return { found: await call('find', { ...place,  text: view.find }) };
  if (tabOf(view) === 'upkeep') return { history: await call('history', place) };
  if (tabOf(view) === 'closed') return { cases: await call('closed', { ...place,  after }), groups: [], sends: [] };
  const [groups, cases, sends] = await Promise.all([
    call('groups', { ...place,  standing: filterOf(view).standing }),
    call('cases', { ...filterOf(view), after }),
    tabOf(view) === 'person' ? call('sends', place) : [],
  ]);
  return { groups, cases, sends };
}

export const tabs = (view, scope) => Object.entries(TABS).map(([tab, { title, count }]) =>
  link({ ...placeOf(view), tab }, [title, count && el('span', { className: `count ${scope[count] ? tab : ''}` }, number(scope[count]))],
    !view.find && tab === tabOf(view) ? 'chosen' : ''));

export const list = (view, scope, data) =>
  data.found ? found(view, data.found) : data.history ? upkeep(view, data.history) : [refusedSends(scope, data.sends), cases(view, data)];

function caseRow(view, parked) {
  const at = id => ({ ...(parked.scope === view.scope ? view : { scope: parked.scope, database: view.database }), case: id });
  const next = parked.waitsBehind ? ['behind ', link(at(parked.waitsBehind), '#' + parked.waitsBehind)] : parked.ended ?? parked.next;
  return row({ className: String(parked.id) === String(view.case) ? 'pick chosen' : 'pick', onclick: guarded(() => go(at(parked.id))) },
    link(at(parked.id), '#' + parked.id), badge(parked.reason),
    [code(parked.key), parked.tenant && !parked.key.startsWith(parked.tenant + ' | ') && quiet(' of tenant ', visible(parked.tenant)), parked.step && quiet(' at step ', visible(parked.step)), parked.scope !== view.scope && quiet(' in scope ', parked.scope)],
    quiet(time(parked.closed ?? parked.opened)), next);
}

function caseTable(view, cases) {
  const closed = cases.filter(parked => parked.closed).length;
  const headings = !closed ? ['Opened', 'Next'] : closed === cases.length ? ['Closed', 'How it ended'] : ['Opened or closed', 'Next, or how it ended'];
  return table(['Case', 'Reason', 'Key', ...headings], cases.map(parked => caseRow(view, parked)));
}

function groupCard(view, group, chosen) {
  const { reason, error, differences } = group;
  return link({ ...placeOf(view), tab: view.tab, ...(chosen ? {} : { reason, error, differences }) }, [
    el('strong', {}, number(group.cases)), badge(reason),
    el('small', {}, differences ? ['differ in ', code(differences)] : error),
    group.cure && el('small', {}, 'If that is harmless: ', code(group.cure)),
  ], chosen ? 'chosen' : '');
}

function groupButtons(view) {
  const fitting = view.reason === 'UNKNOWN' ? ['RECONCILE', 'DID_NOT_HAPPEN'] : view.reason === 'HELD' ? [] : ['REPLAY'];
  return el('div', { className: 'actions' }, [...fitting, 'SUCCEEDED', 'DISCARD'].map(decision =>
    button(DECISIONS[decision], () => decideGroup(decision, filterOf(view)), decision === 'DISCARD' ? 'danger' : '')));
}

function cases(view, { groups, cases }) {
  const isChosen = group => group.reason === view.reason && group.error === view.error && group.differences === view.differences;
  return [
    groups.length > 0 && [
      el('div', { className: 'groups' }, groups.map(group => groupCard(view, group, isChosen(group)))),
      el('div', { className: 'bar' }, el('h3', {}, view.reason ? 'This group' : 'All of them'),
        groups.some(isChosen) ? groupButtons(view) : quiet('Pick a group to decide all of it')),
    ],
    cases.length ? caseTable(view, cases) : empty(view.after || groups.length ? 'No more cases here.' : TABS[tabOf(view)].none),
    el('div', { className: 'actions' },
      view.after && link({ ...view, after: null }, 'First page', 'button'),
      cases.length === PAGE && link({ ...view, after: cases.at(-1).id }, 'Next page', 'button')),
  ];
}

const keyRow = key => row({}, code(key.key), badge(key.state), String(key.attempt), quiet(time(key.changed)));

function found(view, { keys, cases, numbered, partial, meaning, backTo }) {
  const heading = text => el('h3', {}, partial ? text + ': partial matches, which may be other keys' : text);
  const inbox = el('div', { hidden: !keys.length }, heading('In the inbox'), table(['Key', 'State', 'Attempt', 'Changed'], keys.map(keyRow)));
  return [
    numbered.length > 0 && [el('h3', {}, 'The case with that number'), caseTable(view, numbered)],
    partial && empty('No key is exactly that. ', meaning),
    inbox,
    keys.length >= 100 ? el('p', { className: 'quiet' }, 'Only the first hundred are shown. Give more of the key.') : backTo && olderKeys(view, inbox, backTo),
    cases.length > 0 && [heading('Cases'), caseTable(view, cases)],
    !partial && el('div', { className: 'actions' }, button('Erase this key…', () => eraseKey(view.scope, view.find), 'danger')),
  ];
}

/** Goes on a piece at a time, until it finds something or the page is left. */
function olderKeys(view, inbox, backTo) {
  const line = el('p', { id: 'older' });
  const tell = (...more) => fill(line, quiet(backTo ? `Partial matches were looked for back to ${time(backTo)}. ` : 'Every key has been looked at.'), more);
  const more = button('Look at older keys', async () => {
    try {
      for (let keys = []; backTo && !keys.length && line.isConnected;) {
        tell('Looking…');
        ({ keys, backTo } = await call('find', { ...placeOf(view), text: view.find, before: backTo }));
        inbox.querySelector('tbody').append(...keys.map(keyRow));
        inbox.hidden &&= !keys.length;
      }
    } finally {
      tell(backTo && more);
    }
  });
  tell(more);
  return line;
}

function refusedSends(scope, sends) {
  return sends.length > 0 && [
    el('h3', {}, 'Sends that the broker refuses' + (scope.refused > sends.length ? `: the first ${sends.length} of ${number(scope.refused)}` : '')),
    table(['Send', 'Topic and key', 'Why', 'Behind it', ''], sends.map(send => row({},
      '#' + send.id, code(send.topic + ' ' + (send.key ?? '')), send.error, String(send.behind),
      el('div', { className: 'actions' },
        button('Retry', () => changeSend('retry-send', send, 'will be tried again')), button('Discard', () => discardSend(send), 'danger')))), 'sends'),
  ];
}

function upkeep(view, history) {
  const offer = (action, text) => el('div', { className: 'choice' }, action, quiet(text));
  return [
    offer(button('Erase a Kafka key…', () => eraseKafkaKey(view.scope), 'danger'), 'Removes the text of all its records, and keeps their hashes. To erase one key, find it first.'),
    view.tenant && offer(button('Erase this tenant…', () => eraseTenant(view.scope, view.tenant), 'danger'), 'Removes the text of all that it has in this scope and database.'),
    offer(button('Reset the scope…', () => reset(view.scope), 'danger'), 'Forgets every key, so that a rewind runs every record again. For rebuilding a read model.'),
    el('h3', {}, 'Erasures, resets and key changes'),
    history.length ? table(['When', 'Who', 'What', ''], history.map(event => row({}, quiet(time(event.at)), event.who, event.what, event.why))) : empty('None so far.'),
  ];
}
