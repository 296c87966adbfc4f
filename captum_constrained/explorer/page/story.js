// One row's story in words: right or wrong, its scores, and what it becomes.

import { levelOf } from "./payload.js";

/** For example "false positive"; null without a label. */
export function verdict(model, row) {
  if (!model.hasLabel(row)) return null;
  if (!model.wrong[row]) return "correct";
  return model.binary ? `false ${model.predicted[row] ? "positive" : "negative"}` : "wrong";
}

/** What the change does for the prediction; null without a label or a class after it. */
export function verdictAfter(model, row) {
  if (!model.hasLabel(row) || model.becomes[row] < 0) return null;
  if (model.wrong[row]) return model.mended[row] ? "mended" : "still wrong";
  return model.becomes[row] === model.truth[row] ? "still right" : "now wrong";
}

/** For example "B → E, still wrong". */
export function classChange(model, row) {
  const labels = [model.predicted[row], model.becomes[row]].filter((label) => label >= 0);
  const change = labels.map((label) => model.classes[label]).join(" → ");
  return [change, verdictAfter(model, row)].filter(Boolean).join(", ");
}

/** The model's cut-off, as a score of the row's target; null if it is not known. */
function cutoff(model, row) {
  if (model.threshold === null || model.target[row] === 1) return model.threshold;
  return model.isProbability - model.threshold;
}

/** The level that a row's score had to cross, if it is known. */
export function boundary(model, row) {
  if (!Number.isNaN(model.goal[row])) return model.goal[row];
  return model.rival ? 0.5 : cutoff(model, row);
}

export function endsInTie(model, row) {
  const level = cutoff(model, row);
  return model.becomes[row] >= 0 && level !== null && Math.abs(model.after[row] - level) < 1e-12;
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

export function scoreName(model, row) {
  const rival = model.rival ? ` against ${levelOf(model.rival, row)}` : "";
  return model.predictedAfter
    ? `Score of ${model.classes[model.target[row]]}${rival}`
    : "Prediction";
}

const costs = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

export const formatCost = (cost) => (Number.isFinite(cost) ? costs.format(cost) : "–");
