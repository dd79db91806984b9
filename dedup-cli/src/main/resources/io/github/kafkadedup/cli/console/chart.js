// Cases opened and closed in each of the last hours.
import { el, number, time } from './dom.js';

const HEIGHT = 40;
const STEP = 8;

function shape(tag, attributes, ...children) {
  const node = document.createElementNS('http://www.w3.org/2000/svg', tag);
  Object.entries(attributes).forEach(([name, value]) => node.setAttribute(name, value));
  node.append(...children);
  return node;
}

export function chart(hours) {
  const most = Math.max(1, ...hours.flatMap(hour => [hour.opened, hour.closed]));
  const bar = (kind, count, x) => {
    const height = count && Math.max(2, count / most * HEIGHT);
    return shape('rect', { class: kind, x, y: HEIGHT - height, width: 3.5, height });
  };
  const sum = kind => el('span', { className: kind }, `${number(hours.reduce((all, hour) => all + hour[kind], 0))} ${kind}`);
  return [`Cases in the last ${hours.length} hours`,
    shape('svg', { width: hours.length * STEP, height: HEIGHT, role: 'img', 'aria-label': 'Cases opened and closed in each hour' },
      ...hours.map((hour, i) => shape('g', {},
        shape('title', {}, `From ${time(hour.from)}: ${hour.opened} opened, ${hour.closed} closed`),
        shape('rect', { class: 'hour', x: i * STEP, y: 0, width: STEP, height: HEIGHT }),
        bar('opened', hour.opened, i * STEP), bar('closed', hour.closed, i * STEP + 3.5)))),
    sum('opened'), sum('closed')];
}
