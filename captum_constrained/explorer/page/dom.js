// Describing elements, and making the page match. Strings become text nodes, so the user's data is
// never read as markup. Nodes are reused, since styling and laying out new ones is slow.

const SVG_TAGS = new Set(["svg", "path"]);
const BLANK = { classes: "", attributes: {} };
const parsedNames = new Map();

export const find = (selector) => document.querySelector(selector);

/**
 * The description `el("span.a.b", {title}, ...children)`. Attributes and children that are null
 * are left out. An attribute that is a function, such as `onclick`, is set as a property.
 */
export function el(name, attributes = {}, ...nested) {
  if (!parsedNames.has(name)) {
    const [tag, ...classes] = name.split(".");
    parsedNames.set(name, { tag, classes: classes.join(" ") });
  }
  const { tag, classes } = parsedNames.get(name);
  return { tag, classes, attributes, children: flattened(nested, []) };
}

function flattened(nested, children) {
  for (const child of nested) {
    if (Array.isArray(child)) flattened(child, children);
    else if (child !== null) children.push(child?.tag ? child : `${child}`);
  }
  return children;
}

/** A node that fits the description: `old`, brought up to date, if it is of the right kind. */
export function realize(description, old = null) {
  if (typeof description === "string") {
    if (old?.nodeType !== Node.TEXT_NODE) return document.createTextNode(description);
    if (old.data !== description) old.data = description;
    return old;
  }
  const { tag, classes, attributes, children } = description;
  const node = old?.description?.tag === tag ? old : create(tag);
  const before = node.description ?? BLANK;
  if (classes !== before.classes) node.setAttribute("class", classes);
  for (const key in before.attributes) {
    if (!(key in attributes)) setAttribute(node, key, null, before.attributes[key]);
  }
  for (const key in attributes) setAttribute(node, key, attributes[key], before.attributes[key]);
  node.description = description;
  setChildren(node, children);
  return node;
}

function create(tag) {
  if (SVG_TAGS.has(tag)) return document.createElementNS("http://www.w3.org/2000/svg", tag);
  return document.createElement(tag);
}

function setAttribute(node, key, value, before = null) {
  if (value === before) return;
  if (typeof (value ?? before) === "function") node[key] = value;
  else if (value === null) node.removeAttribute(key);
  else node.setAttribute(key, value);
}

function setChildren(parent, children) {
  let old = parent.firstChild;
  for (const child of children) {
    const node = realize(child, old);
    if (old === null) parent.appendChild(node);
    else {
      if (node !== old) old.replaceWith(node);
      old = node.nextSibling;
    }
  }
  while (old?.parentNode) parent.lastChild.remove();
}

/** Give an element these children, keeping the keyboard on the button in the same place. */
export function refill(parent, children) {
  const focused = document.activeElement;
  const place = [...parent.children].indexOf(focused);
  setChildren(parent, flattened(children, []));
  if (place < 0 || focused.isConnected) return;
  (parent.children[place] ?? parent.lastElementChild)?.focus();
}

/** The outline of a rectangle, for an SVG path. A canvas would cost a layer and a copy. */
export const rectangle = (x, y, width, height) => `M${x} ${y}h${width}v${height}h${-width}z`;

const wholeNumbers = new Intl.NumberFormat("en");

export const formatCount = (count) => wholeNumbers.format(count);

export const counted = (count, noun) => `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;

/** A share that reads 0% or 100% only if it is. */
export function percent(part, whole) {
  const rounded = Math.round((100 * part) / (whole || 1));
  if (rounded === 0 && part > 0) return "<1%";
  return rounded === 100 && part < whole ? ">99%" : `${rounded}%`;
}
