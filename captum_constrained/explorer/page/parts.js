// Small pieces that several panels show.

import { el, formatCount } from "./dom.js";

export function swatch(background) {
  return el("i.dot", { style: `background:${background}` });
}

/** A feature's name. If a column's name is cut short, the direction of its change still shows. */
export function featureName({ model, columnName }, id, classes = "") {
  const [name, direction] = [model.features[id], model.directions?.[id]];
  if (!model.directions) return el(`bdi.name${classes}`, {}, name);
  const column = columnName(direction ? name.slice(0, -direction.length - 1) : name);
  const way = direction ? el("span.way", {}, ` ${direction}`) : null;
  return el(`span.name.split${classes}`, {}, column, way);
}

export function classTag({ model, palette, className }, label) {
  const title = model.classes[label];
  return el("span.class.split", { title }, swatch(palette.ofClass(label)), className(title));
}

/** One of several buttons, of which one is pressed. With a count of 0 it cannot be chosen. */
export function segment(label, count, pressed, onclick) {
  const disabled = count === 0 && !pressed ? "" : null;
  return el(
    "button",
    { type: "button", "aria-pressed": pressed, disabled, onclick },
    el("span", {}, label),
    count === null ? null : el("span.count", {}, formatCount(count)),
  );
}

/** A column's name at the head of a line of a table. It may break after an underscore. */
export function lineHeader(name) {
  const pieces = name.split(/(?<=_)/).map((piece, at) => [at ? el("wbr") : null, piece]);
  return el("th", { scope: "row" }, pieces);
}

export function linkButton(label, onclick) {
  return el("button.link", { type: "button", onclick }, label);
}

export function caption(model, row) {
  return model.texts ? el("p.caption", { dir: "auto" }, model.textOf(row)) : null;
}
