// The top of Raw data: what the row is, what it becomes, and what stands in the way if nothing.

import { el, percent } from "./dom.js";
import { swatch } from "./parts.js";
import { levelOf, rowOf } from "./payload.js";
import {
  boundary,
  endsInTie,
  formatCost,
  formatScore,
  scoreChange,
  scoreName,
  verdict,
  verdictAfter,
} from "./story.js";

const STATUS_MEANINGS = {
  optimal: "Proved to be the smallest change.",
  found: "This change works. A smaller one may exist.",
  infeasible: "It is proved that no change within the limits will do.",
  not_found: "A longer search may yet find a change.",
};
const KEPT_MEANINGS = { found: "What is kept is enough by itself. Less may be enough too." };

const fact = (name, ...value) => el("div", {}, el("dt", {}, name), el("dd", {}, ...value));

/** The score's move on a line from 0 to 1. */
function gauge({ model, palette }, row) {
  const [before, level] = [model.before[row], boundary(model, row)];
  const after = model.explained[row] ? model.after[row] : before;
  const at = (score) => `left:${100 * score}%`;
  const colour = `--colour:${palette.ofClass(model.target[row])}`;
  const width = `width:${100 * Math.abs(after - before)}%`;
  const title = level === null ? null : `To cross: ${formatScore(model, row, level)}`;
  return el(
    "div.gauge",
    { style: colour, title },
    el("i.path", { style: `${at(Math.min(before, after))};${width}` }),
    level === null ? null : el("i.level", { style: at(level) }),
    model.explained[row] ? el("i.end", { style: at(after) }) : null,
    el("i.start", { style: at(before) }),
  );
}

function classFacts(page, row) {
  const { model, palette } = page;
  const named = (label) =>
    el("span.class", {}, swatch(palette.ofClass(label)), el("bdi", {}, model.classes[label]));
  const [style, sign] = model.wrong[row] ? ["errors", "✕"] : ["right", "✓"];
  const outcome = el(`span.${style}`, { title: verdict(model, row) }, sign);
  const after = model.wrong[row] ? verdictAfter(model, row) : null;
  const remark = after && el(`span.${model.mended[row] ? "mends" : "errors"}`, {}, after);
  return el(
    "dl.facts",
    {},
    fact("Predicted", named(model.predicted[row]), model.hasLabel(row) ? outcome : null),
    model.becomes[row] < 0 ? null : fact("Becomes", named(model.becomes[row]), remark),
    model.hasLabel(row) ? fact("True", named(model.truth[row])) : null,
  );
}

/** What is known of whether the change holds up: its ranges, refits and other models. */
function lastingRemarks(model, row) {
  const how = model.rangesProved?.[row] ? "is proved to work" : "worked where it was tried";
  const others = model.otherScores ? [...rowOf(model.otherScores, row)] : [];
  return [
    model.ranges?.[row].length && `Any mix of values in the ranges ${how}.`,
    model.refitShare && `${percent(model.refitShare[row], 1)} of unseen refits accept it.`,
    others.length &&
      `Other models score it ${others.map((score) => formatScore(model, row, score)).join(", ")}.`,
  ];
}

export function rowSummary(page, row) {
  const { model } = page;
  const remarks = [
    `Cost ${formatCost(model.cost[row])}.`,
    (model.keeps ? KEPT_MEANINGS : STATUS_MEANINGS)[levelOf(model.status, row)],
    endsInTie(model, row) &&
      `It ends in a tie, which goes to ${model.classes[model.becomes[row]]}.`,
    ...lastingRemarks(model, row),
    levelOf(model.reason, row),
  ];
  const hasFailed = levelOf(model.rowQuestion, row) !== undefined;
  const status = model.explained[row]
    ? remarks.filter(Boolean).join(" ")
    : levelOf(model.obstacle, row);
  return el(
    "div.summary",
    {},
    model.predictedAfter ? classFacts(page, row) : null,
    el("dl.scores", {}, fact(scoreName(model, row), el("span.score", {}, scoreChange(model, row)))),
    model.isProbability ? gauge(page, row) : null,
    hasFailed ? null : el("p.status", {}, status),
  );
}

/** For a row that failed: the goal, what blocks it, how near the search came, and the limits. */
export function whyNot(model, row) {
  const question = levelOf(model.rowQuestion, row);
  if (question === undefined) return null;
  const [best, level] = [model.best[row], boundary(model, row)];
  const ends = [level, model.goalEnd?.[row]].filter(Number.isFinite).sort((a, b) => a - b);
  const levels = ends.map((end) => formatScore(model, row, end)).join(" to ");
  const needed =
    levels && ` The score has to ${Number.isNaN(model.goal[row]) ? "cross" : "reach"} ${levels}.`;
  const answer = `${levelOf(model.obstacle, row)} ${STATUS_MEANINGS[levelOf(model.status, row)]}`;
  return el(
    "dl.why-not",
    {},
    fact("Goal", question, needed),
    fact("Why not", answer),
    Number.isNaN(best)
      ? null
      : fact("Best found within the limits", `A score of ${formatScore(model, row, best)}.`),
    fact("Limits", levelOf(model.limits, row)),
  );
}
