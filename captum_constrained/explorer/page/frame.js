// What stays the same around the panels: the headline, the question and the legend.

import { counted, el, find, formatCount, percent, refill } from "./dom.js";
import { blend } from "./palette.js";
import { classTag, swatch } from "./parts.js";
import { NO_QUERY } from "./state.js";

function legend(page) {
  const { model, store, palette, kind } = page;
  const entry = (sample, meaning) => el("span.entry", {}, sample, meaning);
  const cell = (share) => el("i.cell", { style: `background:${blend("#4a5568", share)}` });
  const predictions = palette.coloured.filter((label) => model.totals.predicted[label]);
  const classes = predictions.map((predicted) => {
    const isHere = () => page.view.found.choices.predicted[predicted] > 0;
    const onclick = () => store.filter({ ...(isHere() ? {} : NO_QUERY), predicted });
    const attributes = { type: "button", title: "Show only these predictions", onclick };
    const role = model.binary && predicted === 1 && !/^positive$/i.test(model.classes[1]);
    const button = el("button", attributes, classTag(page, predicted));
    return el("span", {}, button, role ? " (positive)" : null);
  });
  const hasOthers = model.totals.predicted.filter(Boolean).length > classes.length;
  return [
    model.predictedAfter && entry("Predicted", classes),
    hasOthers ? entry(swatch(palette.ofClass(-1)), "others") : null,
    entry(
      el("span.ramp", {}, [0.3, 0.65, 1].map(cell)),
      `darker is ${model.predictedAfter ? "surer" : "higher"}`,
    ),
    model.truth && entry(el("i.cell.wrong", { style: "background:#aab1bd" }), "wrong"),
    ...kind.legend.map(([sample, meaning]) => entry(sample, meaning)),
  ];
}

export function drawFrame(page) {
  const { model, kind } = page;
  const { explained, met, labelled, wrong } = model.totals;
  find("#headline").textContent = [
    counted(model.size, kind.noun),
    ...(met ? [`${formatCount(model.size - met)} to change`] : []),
    `${percent(explained, model.size - met)} explained`,
    labelled ? `${percent(labelled - wrong, labelled)} predicted correctly` : "no labels",
  ].join(" · ");
  refill(find("#question summary"), [el("b", {}, model.question), ` ${model.decision}`]);
  const { levels } = model.limits;
  const lead = levels.length > 1 ? "For some rows: " : "";
  refill(
    find("#limits"),
    levels.map((limits) => el("p", {}, lead, limits)),
  );
  refill(find("#legend"), legend(page));
}
