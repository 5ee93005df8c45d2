// Putting words on the page. They always go in as text, never as markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Leaves unchanged text alone, so that it can be selected. */
export function write(node, text) {
  if (node.textContent !== String(text)) node.textContent = text;
}

/** Text that is hidden while there is none. */
export function announce(node, text) {
  write(node, text ?? "");
  node.hidden = !text;
}

export function showPill(node, text, tone = "") {
  write(node, text);
  node.className = `pill ${tone}`;
}

/** Fills a list from [value, label] pairs. It keeps its choice if it can, or else takes `usual`. */
export function offer(select, choices, usual = choices[0]?.[0]) {
  const listed = JSON.stringify(choices);
  if (select.dataset.listed === listed || !choices.length) return;
  const chosen = select.value;
  select.dataset.listed = listed;
  select.replaceChildren(...choices.map(([value, label]) => new Option(label, value)));
  select.value = choices.some(([value]) => String(value) === chosen) ? chosen : usual;
}

const styles = getComputedStyle(document.documentElement);
const colours = new Map();

/** A colour of style.css, by name. */
export function colour(name) {
  if (!colours.has(name)) colours.set(name, styles.getPropertyValue(`--${name}`).trim());
  return colours.get(name);
}

/** Calls `draw` with the seconds since its last call, for as long as `node` is on the screen. */
export function animate(node, draw) {
  let onScreen = false;
  let before = performance.now();
  new IntersectionObserver((seen) => (onScreen = seen.at(-1).isIntersecting)).observe(node);
  requestAnimationFrame(function frame(now) {
    requestAnimationFrame(frame);
    if (onScreen) draw(Math.min(Math.max(now - before, 0) / 1000, 0.25));
    before = now;
  });
}
