// Making elements. Strings become text nodes, so the user's data is never read as markup.

export const find = (selector) => document.querySelector(selector);

/** `el("span.a.b", {title}, ...children)`. Attributes and children that are null are left out. */
export function el(name, attributes = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.className = classes.join(" ");
  for (const [key, value] of Object.entries(attributes)) {
    if (key === "onclick") node.onclick = value;
    else if (value !== null) node.setAttribute(key, value);
  }
  for (const child of children.flat()) if (child !== null) node.append(child);
  return node;
}

/** Replace an element's children, keeping the keyboard on the button in the same place. */
export function refill(parent, children) {
  const place = [...parent.children].indexOf(document.activeElement);
  parent.replaceChildren(...children.filter((child) => child !== null));
  if (place >= 0) (parent.children[place] ?? parent.lastElementChild)?.focus();
}

/** The pen of a new canvas that is sharp on any screen. */
export function drawing(width, height) {
  const canvas = el("canvas", {
    width: Math.round(width * devicePixelRatio),
    height: Math.round(height * devicePixelRatio),
    style: `width:${width}px;height:${height}px`,
  });
  // Keeps the canvas off the graphics card, where each small one would cost a layer.
  const pen = canvas.getContext("2d", { willReadFrequently: true });
  pen.scale(devicePixelRatio, devicePixelRatio);
  return pen;
}

const wholeNumbers = new Intl.NumberFormat("en");

export const formatCount = (count) => wholeNumbers.format(count);

export const counted = (count, noun) => `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;

/** A share that reads 0% or 100% only if it is. */
export function percent(part, whole) {
  const rounded = Math.round((100 * part) / (whole || 1));
  if (rounded === 0 && part > 0) return "<1%";
  return rounded === 100 && part < whole ? ">99%" : `${rounded}%`;
}
