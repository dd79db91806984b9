// The panel with one case.
import { link } from './address.js';
import { correct, decideCase, DECISIONS } from './dialogs.js';
import { badge, button, bytes, code, el, quiet, row, table, time, visible } from './dom.js';

const LONGEST_VALUE = 200000;

const facts = pairs => el('dl', {}, pairs.filter(pair => pair[1]).map(([name, value]) => [el('dt', {}, name), el('dd', {}, value)]));
const choice = (action, meaning) => el('div', { className: 'choice' }, action, quiet(visible(meaning)));

function record({ recordKey, recordHeaders, recordValue }) {
  const value = bytes(recordValue);
  return [
    facts([['Kafka key', bytes(recordKey)], ...recordHeaders.map(header => [visible(header.name), bytes(header.value)])]),
    el('pre', {}, value.slice(0, LONGEST_VALUE), value.length > LONGEST_VALUE && '… (dedup show --save-value gives all of it)'),
  ];
}

function conflict({ summary, differences, cure }) {
  const value = text => text === null ? quiet('none') : code(text);
  return el('div', { id: 'conflict' },
    el('p', {}, summary),
    differences.length > 0 && table(['Field', 'First', 'This one'], differences.map(each => row({}, code(each.field), value(each.first), value(each.second)))),
    cure && el('p', { className: 'quiet' }, 'If that makes no difference to the operation, add ', code(cure), '. Such cases then close by themselves.'));
}

function choices(parked, replayable) {
  const correctable = replayable && ['FAILED', 'HELD', 'NO_KEY'].includes(parked.reason);
  return el('div', { id: 'choices' },
    correctable && choice(button('Correct and replay', () => correct(parked)), 'Runs the record with a value that you have mended.'),
    Object.entries(parked.choices).map(([decision, meaning]) =>
      choice(button(DECISIONS[decision], () => decideCase(decision, parked), decision === 'DISCARD' ? 'danger' : ''), meaning)));
}

export function detail(view, parked) {
  const other = id => link({ ...view, case: id }, '#' + id);
  const replayable = ['original', 'in-hand', 'corrected'].includes(parked.payload);
  const hasRecord = replayable || parked.recordKey !== null || parked.recordValue !== null;
  const first = parked.conflict?.first;
  return el('div', {},
    el('div', { className: 'bar' }, el('h2', {}, `Case ${parked.id} `, badge(parked.reason)), link({ ...view, case: null }, 'Close')),
    el('p', { className: parked.contested ? 'error bad' : 'error' }, parked.error),
    facts([['Tenant', parked.tenant], ['Key', parked.key], ['Message id', parked.messageId], ['Position', parked.position],
      ['Inbox', parked.inbox ? `${parked.inbox.state}, attempt ${parked.inbox.attempt}` : 'no row'],
      ['Next', !parked.closed && parked.next], ['Waits behind', parked.waitsBehind && other(parked.waitsBehind)], ['Ended', parked.ended]]),
    parked.conflict && [el('h3', {}, 'What differs'), conflict(parked.conflict)],
    parked.steps.length > 0 && [el('h3', {}, 'Steps'), el('ol', { id: 'steps' }, parked.steps.map(step => el('li', {},
      el('strong', {}, visible(step.step)), ' ', badge(step.state), step.result && el('div', {}, code(visible(step.result))))))],
    !parked.closed && [el('h3', {}, 'What you can do'), choices(parked, replayable)],
    el('div', { id: 'records', className: first ? 'pair' : '' },
      first && el('div', {}, el('h3', {}, 'The first record'), record(first)),
      el('div', {}, el('h3', {}, `${first ? 'This record' : 'Record'} (${parked.payload})`),
        hasRecord && !replayable && el('p', { className: 'quiet' }, 'It cannot be replayed: the topic has lost its bytes, and this is only what the listener got.'),
        hasRecord && record(parked))),
    el('h3', {}, 'History'),
    el('ol', { id: 'history' }, parked.history.map(event => el('li', {},
      el('strong', {}, event.what), quiet(` by ${event.who}, ${time(event.at)}`), el('div', {}, event.why)))),
    parked.behind.length > 0 && [el('h3', {}, 'Held behind it'),
      el('ul', { id: 'behind' }, parked.behind.map(held => el('li', {}, other(held.id), ' ', code(held.key))))]);
}
