// The small pieces that every part of the page is made of.

export const byId = id => document.getElementById(id);

const present = children => children.flat(Infinity).filter(child => child || child === 0);

/** The only way that anything gets onto the page. Children become nodes or text, never markup. */
export function el(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...present(children));
  return node;
}

export const fill = (node, ...children) => node.replaceChildren(...present(children));

/** Shows control characters, and those that turn text around, as escapes. */
export const visible = text => text.replace(/[^\P{Cc}\n\t]|\p{Cf}/gu, c => '\\u' + c.codePointAt(0).toString(16).padStart(4, '0'));
export const bytes = value => value === null ? '(null)' : 'text' in value ? visible(value.text) : 'base64 ' + value.base64;
export const time = instant => instant ? instant.slice(0, 19).replace('T', ' ') + ' UTC' : '';
export const number = count => count.toLocaleString('en');

export const badge = word => el('span', { className: 'badge ' + word }, word);
export const quiet = (...text) => el('span', { className: 'quiet' }, text);
export const code = text => el('code', {}, text);
export const empty = (...text) => el('p', { className: 'empty' }, text);
export const row = (properties, ...cells) => el('tr', properties, cells.map(cell => el('td', {}, cell)));
export const table = (headings, rows, id = '') =>
  el('table', { id }, el('thead', {}, el('tr', {}, headings.map(text => el('th', {}, text)))), el('tbody', {}, rows));

/** Says it in the dialog if one is open, and otherwise on top of the page, wherever that is scrolled to. */
export function notice(text, bad) {
  const place = byId('dialog').open && byId('trouble') || byId('notice');
  Object.assign(place, { textContent: text, hidden: !text, className: bad ? 'bad' : '' });
}

export function guarded(action) {
  return async event => {
    event?.preventDefault();
    event?.stopPropagation();
    notice('');
    try {
      await action();
    } catch (failure) {
      notice(failure.message, true);
    }
  };
}

export const button = (label, action, className = '') => el('button', { type: 'button', className, onclick: guarded(action) }, label);
