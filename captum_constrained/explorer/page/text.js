// How documents, and rows from which features were removed, are shown.

import { el, formatCount, rectangle } from "./dom.js";
import { marked, markedWord, PRESENT, REMOVED, SOUGHT, soughtIn, tokensOf } from "./marks.js";
import { levelOf, rowOf } from "./payload.js";

const [LEAD_IN, GLANCE_LINES, NARROW_LETTER] = [32, 2, 5];
const BLOCK_LENGTH = 2000;

export function textKind({ model, store }) {
  const namesOf = (ids) => Array.from(ids, (id) => model.features[id]);

  /** A long text is cut at spaces into blocks, which the browser lays out only when in view. */
  function blocks(row, state, characters, [start, end]) {
    const [tokens, sought, found] = [tokensOf(model, row), soughtIn(model, row, state), []];
    for (let from = start, to = start; from < end; from = to) {
      const gaps = ["\n", " "].map((gap) => characters.indexOf(gap, from + BLOCK_LENGTH) + 1);
      to = Math.min(gaps.find((at) => at > 0 && at < from + 2 * BLOCK_LENGTH) ?? end, end);
      const nodes = marked(model, row, characters, { from, to, tokens, sought });
      // One that is scrolled to needs the true height of those above it.
      const isAhead = from > Math.max(start, sought[0]?.start ?? rowOf(model.spans, row)[0] ?? 0);
      found.push(el(isAhead ? "div.ahead" : "div", { dir: "auto" }, nodes));
    }
    return found;
  }

  /** The texts of a pair or a chat stand apart, each under its role. A line break joins them. */
  function wholeText(row, state) {
    const characters = Array.from(model.textOf(row));
    if (!model.parts) return blocks(row, state, characters, [0, characters.length]);
    let end = -1;
    return Array.from(rowOf(model.parts, row), (length, at) => {
      end += 1 + length;
      const role = levelOf(model.parts.roles, model.parts.starts[row] + at);
      return el(
        "div.part",
        { "data-role": role },
        blocks(row, state, characters, [end - length, end]),
      );
    });
  }

  /** Without documents, the names of the features that a row holds. */
  function listed(row, { features, word }, most) {
    const terms = rowOf(model.terms, row);
    const others = rowOf(model.present, row).filter((id) => !terms.includes(id));
    return [...terms, ...others.subarray(0, most)].flatMap((id, place) => {
      const sought = id === (features.at(-1) ?? word) ? SOUGHT : 0;
      const flags = sought | (place < terms.length ? REMOVED : PRESENT);
      return [markedWord(flags, id, model.features[id]), " "];
    });
  }

  function excerpt(row, state, width) {
    const length = Math.ceil((GLANCE_LINES * width) / NARROW_LETTER);
    const sought = soughtIn(model, row, state);
    const centre = sought[0]?.start ?? rowOf(model.spans, row)[0] ?? 0;
    const characters = Array.from(model.textOf(row).slice(0, 2 * (centre + length)));
    let from = Math.max(0, centre - LEAD_IN);
    const space = characters.indexOf(" ", from);
    if (from > 0 && space >= 0 && space < centre) from = space + 1;
    const to = Math.min(characters.length, from + length);
    return [
      from > 0 ? "… " : null,
      ...marked(model, row, characters, { from, to, tokens: [], sought }),
    ];
  }

  /** Select what a removed word explains, or the rows that have any other. This row is in both. */
  function follow(row, { target }) {
    if (target.dataset.feature === undefined || !getSelection().isCollapsed) return;
    const id = Number(target.dataset.feature);
    const isRemoved = target.matches("strong") && model.featuresOf(row).includes(id);
    store.filter({ features: isRemoved ? [id] : [], word: isRemoved ? null : id, shown: row });
  }

  return {
    noun: model.texts ? "document" : "row",
    groupNoun: "explanation",
    featuresTitle: "Features",
    textName: "text",
    shapeTile: [
      "Features",
      formatCount(model.features.length),
      `${formatCount(model.usedFeatures.length)} in explanations`,
    ],
    cellSize: 12,
    legend: [
      [el("strong", {}, "word"), model.keeps ? "kept" : "removed"],
      [el("mark", {}, "word"), "other feature"],
    ],
    strip(row, width, height) {
      const step = width / model.features.length;
      const thin = Math.floor(step > 4 ? step - 1 : Math.max(step, 1));
      const thick = Math.max(thin, 4);
      const tick = `h${thin}v${height - 8}h${-thin}z`;
      const isTaken = new Uint8Array(width);
      let [others, explanation] = ["", ""];
      for (const id of rowOf(model.terms, row)) {
        const left = Math.min(Math.floor(id * step), width - thick);
        explanation += rectangle(left, 0, thick, height);
        isTaken.fill(1, Math.max(left - 1, 0), left + thick + 1);
      }
      for (const id of rowOf(model.present ?? model.tokens, row)) {
        const left = Math.floor(id * step);
        if (!isTaken[left]) others += `M${left} 4${tick}`;
        isTaken[left] = 1;
      }
      return { others, explanation };
    },
    glance: (row, state, width) =>
      el(
        "p.glance",
        { dir: "auto" },
        model.texts ? excerpt(row, state, width) : listed(row, state, 40),
      ),
    detail: (row, state) =>
      el(
        `div.document${model.texts ? "" : ".listed"}`,
        { onclick: (event) => follow(row, event) },
        model.texts ? wholeText(row, state) : listed(row, state, Number.POSITIVE_INFINITY),
      ),
    exported: [
      ["explanation", (row) => namesOf(rowOf(model.terms, row)).join("; ")],
      ...(model.texts
        ? []
        : [["features", (row) => namesOf(rowOf(model.present, row)).join("; ")]]),
    ],
  };
}
