// What stands above a group's cells: its features or its reason, and what its rows become.

import { counted, el, formatCount } from "./dom.js";
import { intoLines, textMeasure } from "./lines.js";
import { classTag, featureName } from "./parts.js";
import { tallyEnds } from "./tallies.js";

const [CHIP_LINE, RESULT_LINE, HEAD_MARGINS, REASON_HEIGHT] = [23, 19, 10, 40];
const [CHIP_MARGINS, TOTAL_WIDTH, MOST_CHIP_LINES] = [19, 72, 4];
const [END_MARGINS, MENDS_WIDTH, MOST_ENDS_NAMED] = [58, 160, 12];

export function groupHeadings(page) {
  const { model, store, kind } = page;
  const measure = textMeasure("500 12.5px", 2000);
  const widths = new Float32Array(model.features.length);
  function chipWidth(id) {
    widths[id] ||= CHIP_MARGINS + measure(model.features[id]);
    return widths[id];
  }
  const linesOf = ({ terms }, width) =>
    intoLines(terms, chipWidth, width - TOTAL_WIDTH, MOST_CHIP_LINES);
  let [lineCounts, countedWidth] = [null, null];

  function topHeight(group, width) {
    if (group.reason !== null) return REASON_HEIGHT;
    if (countedWidth !== width) {
      [lineCounts, countedWidth] = [new Uint8Array(model.groups.length), width];
    }
    lineCounts[group.id] ||= linesOf(group, width).length;
    return CHIP_LINE * lineCounts[group.id];
  }

  const hasResult = ({ reason, errors }) =>
    errors > 0 || (reason === null && model.predictedAfter !== null);
  const height = (group, width) =>
    HEAD_MARGINS + topHeight(group, width) + (hasResult(group) ? RESULT_LINE : 0);

  function chips(group, width) {
    const isOn = (id) => [id, model.totalOf?.[id]].some((it) => store.state.features.includes(it));
    const chip = (id) => featureName(page, id, isOn(id) ? ".chip.on" : ".chip");
    const lines = linesOf(group, width).map((line) => line.map(chip));
    const hidden = group.terms.length - lines.flat().length;
    if (hidden) lines.at(-1).push(el("span.left-off", {}, `+${formatCount(hidden)}`));
    return el("div.chips", {}, ...lines.map((line) => el("div", {}, line)));
  }

  /** The classes that the rows end in, as many as fit, and how many of the errors that mends. */
  function result(group, width) {
    const { rows, errors, mended, reason } = group;
    group.ends ??= tallyEnds(model, rows);
    const room = width - (errors ? MENDS_WIDTH : END_MARGINS);
    const endWidth = ([label]) => END_MARGINS + measure(model.classes[label]);
    const [named] = intoLines(group.ends, endWidth, room, 1);
    const end = ([label, count]) =>
      el(
        "span.end",
        {},
        classTag(page, label),
        count < rows.length ? `(${formatCount(count)})` : null,
      );
    const ends = group.ends
      .slice(0, MOST_ENDS_NAMED)
      .map(([label, count]) => `${formatCount(count)} become ${model.classes[label]}`);
    return el(
      "div.result",
      { title: ends.join("\n") },
      named.length ? ["→", named.map(end)] : null,
      named.length < group.ends.length ? el("span.left-off", {}, "…") : null,
      errors ? el("span.errors", { title: "Wrong predictions" }, `✕ ${formatCount(errors)}`) : null,
      errors && reason === null
        ? el(
            "span.mends",
            { title: "Errors that the change puts right" },
            `mends ${formatCount(mended)}`,
          )
        : null,
    );
  }

  function draw(group, width) {
    const { terms, reason, rows } = group;
    const title = reason ?? terms.map((id) => model.features[id]).join(", ");
    return el(
      "div.head",
      { style: `height:${height(group, width)}px` },
      el(
        "div.terms",
        { title, style: `height:${topHeight(group, width)}px` },
        reason === null ? chips(group, width) : el("span.reason", {}, reason),
        el("b.total", { title: counted(rows.length, kind.noun) }, formatCount(rows.length)),
      ),
      hasResult(group) ? result(group, width) : null,
    );
  }

  return { height, draw };
}
