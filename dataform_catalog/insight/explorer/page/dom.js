// Builds elements. Strings only ever become text nodes or attribute values, never markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value || value === 0) element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}

const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const classes = (...names) => names.filter(Boolean).join(" ");

const chip = (text, tone, title) => html("span", { class: classes("chip", tone), title }, text);

const notice = (tone, ...children) => html("div", { class: classes("notice", tone) }, children);

const section = (title, count, ...children) =>
  html("section", {}, html("h2", {}, title, count && html("span", {}, number(count))), children);

// A name that wraps between its words. None is ever cut, as names tend to differ at their ends.
const worded = (name) => name.split(/(?<=[_./])/).flatMap((word) => [word, html("wbr")]);

function linkIfWeb(text) {
  const isWeb = /^https?:\/\/\S+$/i.test(text);
  return isWeb ? html("a", { href: text, target: "_blank", rel: "noopener noreferrer" }, text) : text;
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

const distinct = (items) => [...new Set(items)];

// Brings the current item of a list into its sight. scrollIntoView would move the page too.
function revealIn(list) {
  const current = list.querySelector("[aria-current]");
  if (!current) return;
  const offset = current.offsetTop - list.scrollTop;
  if (offset < 0 || offset + current.offsetHeight > list.clientHeight) list.scrollTop += offset - list.clientHeight / 2;
}

// Replaces the children. Focus goes to the new element that has the same data-key as the one that had it.
function redraw(container, ...children) {
  const key = container.contains(document.activeElement) && document.activeElement.dataset.key;
  container.replaceChildren();
  fill(container, {}, children);
  if (key) container.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
}
