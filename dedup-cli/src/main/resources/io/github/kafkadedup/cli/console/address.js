// What the page shows is all in its address, so that it survives a reload and can be sent on. The token is not.
import { el, guarded } from './dom.js';

const FIELDS = ['scope', 'database', 'tenant', 'tab', 'reason', 'error', 'differences', 'after', 'find', 'case'];
let show;

export const onGo = listener => { show = listener; };

export function current() {
  const query = new URLSearchParams(location.search);
  return Object.fromEntries(FIELDS.filter(field => query.has(field)).map(field => [field, query.get(field)]));
}

export const address = view =>
  '/?' + new URLSearchParams(FIELDS.filter(field => view[field] !== undefined && view[field] !== null).map(field => [field, view[field]]));

/** Whose keys and cases a view is about. */
export const placeOf = ({ scope, database, tenant }) => ({ scope, database, tenant });

export const go = view => show(view);

/** A real link, so that it can be copied or opened in another tab. */
export function link(view, label, className = '') {
  const follow = guarded(() => go(view));
  return el('a', {
    href: address(view),
    className,
    onclick: event => event.ctrlKey || event.metaKey || event.shiftKey ? event.stopPropagation() : follow(event),
  }, label);
}
