// The confusion matrix, and its cells as a ranked list.

import { el, formatCount, realize } from "./dom.js";
import { VirtualList } from "./list.js";
import { blend } from "./palette.js";
import { classTag } from "./parts.js";

const [ROOMY_CLASSES, SHORT_NAME, PAIR_HEIGHT, MOST_PAIRS_IN_VIEW] = [6, 3, 30, 7];

export function confusionMatrix(page, cells, choose) {
  const { classes } = page.model;
  const labels = [...classes.keys()];
  const counts = new Map(
    cells.map(({ truth, predicted, count }) => [`${truth},${predicted}`, count]),
  );
  // Errors are shaded among themselves, or the diagonal would leave them all pale.
  const most = (isRight) =>
    cells.find((cell) => (cell.truth === cell.predicted) === isRight)?.count;
  function button(truth, predicted) {
    const [count, isRight] = [counts.get(`${truth},${predicted}`) ?? 0, truth === predicted];
    const share = count ? 0.08 + 0.37 * Math.sqrt(count / most(isRight)) : 0;
    const attributes = {
      type: "button",
      disabled: count ? null : "",
      title: `${classes[truth]} predicted as ${classes[predicted]}`,
      style: `background:${blend(isRight ? "#4a5568" : "#b42318", share)}`,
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
  const corner = el("td.corner", {}, "true\u00a0↓ predicted\u00a0→");
  const table = el("table", {}, el("tr", {}, corner, labels.map(header("col"))), labels.map(line));
  const isUpright = classes.every(({ length }) => length <= SHORT_NAME);
  const style = classes.length <= ROOMY_CLASSES ? "" : isUpright ? ".dense" : ".dense.turned";
  return el(`div.matrix${style}`, {}, table);
}

export function appendRankedCells(page, parent, cells, choose) {
  const draw = ({ truth, predicted, count, mended }) =>
    el(
      "div.pair",
      {},
      truth === null ? null : [classTag(page, truth), el("span.hint", {}, "predicted as")],
      classTag(page, predicted),
      el("span.mends", {}, truth === null ? "" : `${formatCount(mended)} mended`),
      el("b", {}, formatCount(count)),
    );
  const style = `height:${PAIR_HEIGHT * Math.min(cells.length, MOST_PAIRS_IN_VIEW + 0.5)}px`;
  const attributes = { role: "listbox", tabindex: 0, "aria-label": "Counts by class", style };
  const root = parent.appendChild(realize(el("div.list", attributes)));
  new VirtualList(root, { height: () => PAIR_HEIGHT, draw, pick: choose }).show(cells, "", "");
}
