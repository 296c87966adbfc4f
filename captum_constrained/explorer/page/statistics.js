// Panel 5, on demand: figures for the whole data set.

import { el, find, formatCount, percent, realize, refill } from "./dom.js";
import { VirtualList } from "./list.js";
import { blend } from "./palette.js";
import { classTag } from "./parts.js";

const LARGEST_MATRIX = 26;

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
  const { explained, labelled, wrong } = model.totals;
  const share = (part, whole) => [
    percent(part, whole),
    `${formatCount(part)} of ${formatCount(whole)}`,
  ];
  const proved = model.status.levels.indexOf("optimal");
  const distinct = model.groups.filter(({ reason }) => reason === null).length;
  const meanSize = (model.terms.values.length / (explained || 1)).toFixed(2);
  const sized = !kind.emblem;
  const tiles = [
    ["Instances", formatCount(model.size), `${kind.noun}s`],
    ["Explained", ...share(explained, model.size)],
    [
      "Proved smallest",
      ...share(model.status.codes.filter((code) => code === proved).length, explained),
    ],
    labelled && ["Correct", ...share(labelled - wrong, labelled)],
    [
      "Features",
      formatCount(kind.featureCount),
      model.kind === "text" ? `${formatCount(model.usedFeatures.length)} in explanations` : "",
    ],
    sized && ["Explanations", formatCount(distinct), `mean size ${meanSize}`],
    model.binary && ["Threshold", ...threshold(model)],
  ];
  const tile = ([name, value, note]) =>
    el("div", {}, el("dt", {}, name), el("dd", {}, el("b", {}, value), el("span", {}, note)));
  return el("dl.tiles", {}, tiles.filter(Boolean).map(tile));
}

function matrix(page, cells, choose) {
  const labels = [...page.model.classes.keys()];
  const counts = new Map(
    cells.map(({ truth, predicted, count }) => [`${truth},${predicted}`, count]),
  );
  function button(truth, predicted) {
    const count = counts.get(`${truth},${predicted}`) ?? 0;
    const share = count ? 0.08 + 0.37 * Math.sqrt(count / cells[0].count) : 0;
    const attributes = {
      type: "button",
      disabled: count ? null : "",
      style: `background:${blend(truth === predicted ? "#4a5568" : "#b42318", share)}`,
      onclick: () => choose({ truth, predicted }),
    };
    return el("td", {}, el("button", attributes, formatCount(count)));
  }
  const header = (scope) => (label) => el("th", { scope }, classTag(page, label));
  const line = (truth) =>
    el(
      "tr",
      {},
      header("row")(truth),
      labels.map((predicted) => button(truth, predicted)),
    );
  const corner = el("td.corner", {}, "true ↓ predicted →");
  const table = el("table", {}, el("tr", {}, corner, labels.map(header("col"))), labels.map(line));
  return el("div.matrix", {}, table);
}

/** For many classes, or none to compare with: the cells as a list. */
function listCells(page, root, cells, choose) {
  const draw = ({ truth, predicted, count }) =>
    el(
      "div.pair",
      {},
      truth === null ? null : [classTag(page, truth), "predicted as"],
      classTag(page, predicted),
      el("b", {}, formatCount(count)),
    );
  new VirtualList(root, { height: () => 30, draw, pick: choose }).show(cells, "", "No rows.");
}

export function openStatistics(page) {
  const [dialog, content] = [find("#statistics"), find("#statistics .content")];
  dialog.showModal();
  if (content.childElementCount) return;
  const { model, store } = page;
  function choose({ truth, predicted }) {
    dialog.close();
    store.filter({ truth, predicted, features: [] });
  }
  refill(content, [
    figures(page),
    el("h3", {}, model.truth ? "Confusion matrix" : "Predictions"),
    el("p.hint", {}, "Pick a count to explore those instances."),
  ]);
  if (model.truth && model.classes.length <= LARGEST_MATRIX) {
    content.append(realize(matrix(page, model.confusion(), choose)));
  } else {
    const root = el("div.list", { role: "listbox", tabindex: 0, "aria-label": "Predictions" });
    listCells(page, content.appendChild(realize(root)), model.confusion(), choose);
  }
}
