// Small pieces that several panels show.

import { el } from "./dom.js";

export function swatch(background) {
  return el("i.dot", { style: `background:${background}` });
}

/** A feature's name. If a column's name is cut short, the direction of its change still shows. */
export function featureName({ features, directions }, id, classes = "") {
  if (!directions) return el(`bdi.name${classes}`, {}, features[id]);
  const column = el("bdi", {}, features[id].slice(0, -directions[id].length - 1));
  return el(`span.name.split${classes}`, {}, column, el("span", {}, ` ${directions[id]}`));
}

export function classTag({ model, palette }, label) {
  return el("span.class", {}, swatch(palette.ofClass(label)), el("bdi", {}, model.classes[label]));
}

/** The class after a row's change; null if there is no change or the model has no classes. */
export function classAfter(model, row) {
  const label = model.explained[row] ? (model.predictedAfter?.[row] ?? -1) : -1;
  return label < 0 ? null : label;
}

/** For example "false positive"; null without a label. */
export function verdict(model, row) {
  if (!model.hasLabel(row)) return null;
  if (!model.wrong[row]) return "correct";
  return model.binary ? `false ${model.predicted[row] ? "positive" : "negative"}` : "wrong";
}

/** The level that a row's score had to cross, if it is known. */
export function boundary(model, row) {
  if (!Number.isNaN(model.goal[row])) return model.goal[row];
  if (!model.binary || !model.isProbability) return null;
  const threshold = model.threshold;
  return threshold === null || model.target[row] === 1 ? threshold : 1 - threshold;
}

/** A score with the fewest digits that keep it on its own side of the boundary. */
export function formatScore(model, row, score) {
  const level = boundary(model, row) ?? (model.binary && model.isProbability ? 0.5 : 0);
  let digits = 2;
  const side = (value) => (Math.abs(value - level) < 1e-9 ? 0 : Math.sign(value - level));
  while (digits < 6 && side(Number(score.toFixed(digits))) !== side(score)) digits++;
  return score.toFixed(digits);
}

/** For example "0.82 → 0.41". An unexplained row has only the first. */
export function scoreChange(model, row) {
  const scores = model.explained[row] ? [model.before[row], model.after[row]] : [model.before[row]];
  return scores.map((score) => formatScore(model, row, score)).join(" → ");
}

export function segment(label, count, pressed, onclick) {
  const attributes = { type: "button", "aria-pressed": pressed, onclick };
  return el("button", attributes, el("span", {}, label), el("span.count", {}, count));
}
