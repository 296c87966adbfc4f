// Panel 5, on demand: figures for the whole data set.

import { appendRankedCells, confusionMatrix } from "./confusion.js";
import { el, find, formatCount, percent, realize, refill } from "./dom.js";
import { NO_QUERY } from "./state.js";
import { tallyConfusions } from "./tallies.js";

const [NARROW_MATRIX, LARGEST_MATRIX] = [10, 26];

/** The decision threshold; or, if it is inside the model, the scores on either side of it. */
function threshold(model) {
  const note = `score of ${model.classes[1]}`;
  if (model.threshold !== null) return [`${Number(model.threshold.toPrecision(4))}`, note];
  const scoresOf = (label) =>
    model.before
      .map((score, row) => (model.target[row] === 1 ? score : 1 - score))
      .filter((_, row) => model.predicted[row] === label)
      .sort();
  const [low, high] = [scoresOf(0).at(-1), scoresOf(1)[0]];
  if (!model.isProbability || !(low <= high)) return ["–", "set inside the model"];
  return [`${low.toFixed(2)}–${high.toFixed(2)}`, "going by predictions"];
}

function figures({ model, kind }) {
  const { explained, met, labelled, wrong, mended } = model.totals;
  const share = (part, whole) => [
    percent(part, whole),
    `${formatCount(part)} of ${formatCount(whole)}`,
  ];
  const proved = model.status.levels.indexOf("optimal");
  const distinct = model.groups.filter(({ reason }) => reason === null).length;
  const meanSize = (model.terms.values.length / (explained || 1)).toFixed(2);
  const sized = !kind.emblem;
  const refits = model.refitShare?.filter((_, row) => model.explained[row]) ?? [];
  const tiles = [
    ["Instances", formatCount(model.size), `${kind.noun}s`],
    met && ["Goal met already", ...share(met, model.size)],
    ["Explained", ...share(explained, model.size - met)],
    [
      "Proved smallest",
      ...share(model.status.codes.filter((code) => code === proved).length, explained),
    ],
    labelled && ["Correct", ...share(labelled - wrong, labelled)],
    wrong && ["Errors mended", ...share(mended, wrong)],
    refits.length && [
      "Refits accept",
      percent(
        refits.reduce((a, b) => a + b),
        refits.length,
      ),
      "of changes, on average",
    ],
    kind.shapeTile,
    sized && ["Explanations", formatCount(distinct), `mean size ${meanSize}`],
    model.binary && ["Cut-off", ...threshold(model)],
  ];
  const tile = ([name, value, note]) =>
    el("div", {}, el("dt", {}, name), el("dd", {}, el("b", {}, value), el("span", {}, note)));
  return el("dl.tiles", {}, tiles.filter(Boolean).map(tile));
}

export function openStatistics(page) {
  const { model, store } = page;
  const [dialog, content] = [find("#statistics"), find("#statistics .content")];
  const hasMatrix = model.truth !== null && model.classes.length <= LARGEST_MATRIX;
  dialog.classList.toggle("wide", hasMatrix && model.classes.length > NARROW_MATRIX);
  dialog.showModal();
  if (content.childElementCount) return;
  refill(content, [figures(page)]);
  if (!model.predictedAfter) return;

  function choose({ truth, predicted }) {
    dialog.close();
    store.set({ ...NO_QUERY, truth, predicted, search: "" });
  }
  function part(title) {
    const hint = el("span.hint", {}, "Pick a count to explore it.");
    return content.appendChild(realize(el("div", {}, el("h3", {}, title, hint))));
  }
  const cells = tallyConfusions(model);
  const ranked = cells.filter(({ truth, predicted }) => truth !== predicted);
  if (ranked.length && !(hasMatrix && model.binary)) {
    appendRankedCells(page, part(model.truth ? "Confusions" : "Predictions"), ranked, choose);
  }
  if (hasMatrix) part("Confusion matrix").append(realize(confusionMatrix(page, cells, choose)));
}
