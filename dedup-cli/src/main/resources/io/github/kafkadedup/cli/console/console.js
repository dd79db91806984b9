// Loads all that a view needs, and only then changes the address and the page. So a failure leaves both as they were.
import { address, current, go, link, onGo, placeOf } from './address.js';
import { call, useToken } from './api.js';
import { chart } from './chart.js';
import { detail } from './detail.js';
import { askForToken, resume } from './dialogs.js';
import { byId, el, fill, guarded, notice, number, time } from './dom.js';
import { list, loadList, tabs } from './lists.js';

const REFRESH_MILLIS = 5000;

const drawn = new Map();
let shown = null;
let latest = 0;
let loading = 0;

/** What has not changed is left alone, with its selected text and its focus. */
function draw(id, data, make) {
  const key = JSON.stringify(data);
  if (drawn.get(id) !== key) fill(byId(id), make());
  drawn.set(id, key);
}

const listOf = view => address({ ...view, case: null });

async function load(wanted) {
  const view = { ...wanted };
  if (view.case && !/^\d{1,15}$/.test(view.case)) throw new Error('That is not the number of a case.');
  const all = call('scopes', placeOf(view));
  const [parked] = await Promise.all([view.case ? call('case', { database: view.database, id: Number(view.case) }) : null, (!view.scope || view.case) && all]);
  if (parked && parked.scope !== view.scope) return load({ scope: parked.scope, database: view.database, case: parked.id });
  if (!view.scope) {
    const { scopes } = await all;
    Object.assign(view, placeOf(scopes.find(scope => scope.forAPerson + scope.refused > 0) ?? scopes[0] ?? {}));
  }
  // Looking for a piece of a key is too much work to repeat unasked.
  const kept = shown?.data?.found?.partial && listOf(shown.view) === listOf(view) && shown.data;
  const [{ scopes, who, missing }, data, hours] = await Promise.all([all, view.scope && (kept || loadList(view)), view.scope && call('activity', placeOf(view))]);
  if (who && localStorage.getItem('who') === null) localStorage.setItem('who', who);
  return { view, parked, scopes, missing, data, hours, at: new Date().toISOString() };
}

const nameOf = ({ scope, database }) => database ? `${scope} in ${database}` : scope;

/** Takes the tenant that its numbers are of, if any. */
function scopeLink(scope, chosen, tenant) {
  const waiting = scope.forAPerson + scope.refused;
  const others = [scope.recovering && `${number(scope.recovering)} recovering`, scope.held && `${number(scope.held)} held`,
    scope.postponed && `${number(scope.postponed)} postponed`].filter(Boolean);
  return link(placeOf(scope), [
    el('span', { className: 'name' }, nameOf(scope)),
    el('span', { className: waiting ? 'count person' : 'count', title: 'Waits for a person' }, number(waiting)),
    el('small', {}, tenant && `${tenant}: `, scope.withoutListener && 'no listener, ', scope.loss && !scope.loss.over ? 'reads lost records again' : scope.open ? [...others, `oldest ${scope.oldest}`].join(', ') : scope.refused ? 'sends are refused' : others.join(', ') || 'nothing open'),
  ], chosen ? 'chosen' : '');
}

function render({ view, parked, scopes, missing, data, hours, at }) {
  const scope = scopes.find(each => nameOf(each) === nameOf(view));
  const here = address(view);
  draw('scopes', [placeOf(view), scopes], () => scopes.map(each => scopeLink(each, each === scope, each.scope === view.scope && view.tenant)));
  const away = Object.keys(missing);
  Object.assign(byId('missing'), { textContent: `Missing, since there is no answer: ${away.join(', ')}.`, hidden: !away.length });
  document.title = [parked && 'Case ' + parked.id, view.scope, 'kafka-dedup'].filter(Boolean).join(' · ');
  byId('title').textContent = nameOf(view) ?? 'No scopes yet';
  byId('tenants').hidden = !scope?.hasTenants;
  byId('as-of').textContent = 'As of ' + time(at);
  byId('stale').hidden = true;
  byId('detail').hidden = !parked;
  draw('detail', [here, parked], () => parked && detail(view, parked));
  if (!scope) return;
  byId('facts').textContent = [scope.effects, scope.key, 'retention ' + scope.retention,
    scope.sends > 0 && `${number(scope.sends)} sends in the outbox`].filter(Boolean).join(' · ');
  Object.assign(byId('loss'), { textContent: scope.loss?.text ?? '', hidden: !scope.loss });
  Object.assign(byId('without-listener'), { textContent: scope.withoutListener ?? '', hidden: !scope.withoutListener });
  draw('postponed', scope.postponedFor, () => scope.postponedFor.map(each => el('p', { className: 'quiet' }, each.text)));
  draw('tabs', [here, scope.forAPerson, scope.recovering, scope.held], () => tabs(view, scope));
  draw('chart', hours, () => chart(hours));
  draw('list', [here, scope.refused, data], () => list(view, scope, data));
}

async function show(wanted, remember) {
  const own = ++latest;
  loading++;
  try {
    const page = await load(wanted);
    if (own !== latest) return;
    const before = shown?.view;
    shown = page;
    const next = address(page.view);
    if (next !== address(current())) history[remember ? 'pushState' : 'replaceState'](null, '', next);
    if (!before || before.find !== page.view.find) byId('text').value = page.view.find ?? '';
    if (before?.tenant !== page.view.tenant) byId('tenant').value = page.view.tenant ?? '';
    render(page);
    if (before && listOf(before) !== listOf(page.view)) document.querySelector('main').scrollTop = 0;
    if (String(before?.case) !== String(page.view.case)) byId('detail').scrollTop = 0;
  } catch (failure) {
    if (failure.status !== 401) throw failure;
    if (!byId('token')?.checkVisibility()) askForToken();
  } finally {
    loading--;
  }
}

/** After a reload or Back the address is there already. If it leads nowhere, as much of it is shown as can be. */
async function showAddress() {
  try {
    await show(current());
  } catch (failure) {
    if (failure.status === 503 && !shown && current().database) await show({});
    if (failure.status === 400) await show({ ...current(), case: null }).catch(() => show({}));
    throw failure;
  }
}

async function refresh() {
  try {
    if (!loading && !document.hidden) await showAddress();
  } catch (failure) {
    if (failure.status === 400) return notice(failure.message, true);
    const since = shown ? `What you see is from ${time(shown.at)}. ` : '';
    Object.assign(byId('stale'), { textContent: since + failure.message, hidden: false });
  }
}

function takeToken() {
  if (location.hash.length > 1) {
    useToken(location.hash);
    history.replaceState(null, '', location.pathname + location.search);
  }
}

onGo(view => show(view, true));
byId('notice').onclick = () => { byId('notice').hidden = true; };
byId('search').onsubmit = guarded(() => {
  const text = byId('text').value.trim();
  if (shown) shown.data = null;
  return go(/^#\d+$/.test(text) ? { ...shown?.view, case: text.slice(1) } : { ...placeOf(shown?.view ?? {}), find: text || null });
});
byId('tenants').onsubmit = guarded(() => go({ ...placeOf(shown.view), tab: shown.view.tab, tenant: byId('tenant').value.trim() || undefined }));
window.onpopstate = guarded(() => {
  takeToken();
  byId('dialog').close();
  return showAddress();
});
document.onvisibilitychange = refresh;
setInterval(refresh, REFRESH_MILLIS);
takeToken();
guarded(() => showAddress().then(resume))();
