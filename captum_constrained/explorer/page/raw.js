// Panel 4: one instance in full.

import { el, find, refill } from "./dom.js";
import { boundary, classAfter, classTag, formatScore, scoreChange, verdict } from "./parts.js";
import { levelOf } from "./payload.js";

const STATUS_MEANINGS = {
  optimal: "Proved to be the smallest change.",
  found: "This change works. A smaller one may exist.",
};
const KEPT_MEANINGS = { found: "What is kept is enough by itself. Less may be enough too." };

export function rawPanel(page) {
  const { model, palette, kind } = page;
  const root = find("#detail");
  root.tabIndex = 0; // So that the keyboard can scroll it.
  let shown;

  /** The score's move on a line from 0 to 1. */
  function gauge(row) {
    const [before, level] = [model.before[row], boundary(model, row)];
    const after = model.explained[row] ? model.after[row] : before;
    const at = (score) => `left:${100 * score}%`;
    const colour = `--colour:${palette.ofClass(model.target[row])}`;
    const width = `width:${100 * Math.abs(after - before)}%`;
    const title = level === null ? null : `Threshold ${formatScore(model, row, level)}`;
    return el(
      "div.gauge",
      { style: colour, title },
      el("i.path", { style: `${at(Math.min(before, after))};${width}` }),
      level === null ? null : el("i.level", { style: at(level) }),
      model.explained[row] ? el("i.end", { style: at(after) }) : null,
      el("i.start", { style: at(before) }),
    );
  }

  /** To the top, unless a document's first removed word would then be out of sight. */
  function scrollToRemoved() {
    root.scrollTop = 0;
    const word = root.querySelector(".document strong") ?? root;
    const top = word.getBoundingClientRect().top - root.getBoundingClientRect().top;
    if (top + 30 > root.clientHeight) root.scrollTop = top - 0.7 * root.clientHeight;
  }

  function facts(row) {
    const fact = (name, ...value) => el("div", {}, el("dt", {}, name), el("dd", {}, ...value));
    const [style, sign] = model.wrong[row] ? ["errors", "✕"] : ["right", "✓"];
    const outcome = el(`span.${style}`, { title: verdict(model, row) }, sign);
    const scored =
      model.classes.length > 1 ? `Score of ${model.classes[model.target[row]]}` : "Score";
    const after = classAfter(model, row);
    return el(
      "dl.facts",
      {},
      fact("Predicted", classTag(page, model.predicted[row]), model.hasLabel(row) ? outcome : null),
      model.hasLabel(row) ? fact("True", classTag(page, model.truth[row])) : null,
      after === null ? null : fact("Becomes", classTag(page, after)),
      fact(scored, el("span.score", {}, scoreChange(model, row))),
    );
  }

  return (_, view) => {
    const row = view.shown;
    if (row === shown) return;
    shown = row;
    find("#raw-name").textContent = row === null ? "" : `#${model.names[row]}`;
    root.dataset.empty = row === null ? "Nothing is selected." : "";
    if (row === null) {
      root.replaceChildren();
      return;
    }
    // Not reused, or text that the reader selected would stay selected in the next document.
    root.querySelector(".body")?.remove();
    const remarks = [
      (model.keeps ? KEPT_MEANINGS : STATUS_MEANINGS)[levelOf(model.status, row)],
      levelOf(model.reason, row),
    ];
    refill(root, [
      el(
        "div.summary",
        {},
        facts(row),
        model.isProbability ? gauge(row) : null,
        el("p.status", {}, remarks.filter(Boolean).join(" ")),
      ),
      el("div.body", {}, kind.detail(row)),
    ]);
    scrollToRemoved();
  };
}
