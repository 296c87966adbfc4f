// How documents, and rows from which features were removed, are shown.

import { el, rectangle } from "./dom.js";
import { rowOf } from "./payload.js";

const [PLAIN, PRESENT, REMOVED] = [0, 1, 2];
const [LEAD_IN, GLANCE_LINES, NARROW_LETTER] = [32, 2, 5];
const BLOCK_LENGTH = 2000;

export function textKind(model, store) {
  const used = new Set(model.usedFeatures);
  const namesOf = (ids) => Array.from(ids, (id) => model.features[id]);

  function tokensOf(row) {
    const { starts, gaps, lengths, values } = model.tokens;
    const tokens = [];
    for (let at = starts[row], end = 0; at < starts[row + 1]; at++) {
      const start = end + gaps[at];
      end = start + lengths[at];
      tokens.push({ start, end, id: values[at] });
    }
    return tokens;
  }

  /** Characters `from` to `to` as nodes. Offsets count code points, as Python's do. */
  function marked(row, characters, from, to, tokens) {
    const marks = new Uint8Array(to - from);
    const owners = new Int32Array(to - from).fill(-1);
    const fill = (array, value, start, end) =>
      array.fill(value, Math.max(start - from, 0), Math.max(end - from, 0));
    const [spans, terms] = [rowOf(model.spans, row), rowOf(model.terms, row)];
    for (const { start, end, id } of tokens) {
      if (end <= from || start >= to) continue;
      fill(marks, PRESENT, start, end);
      // Where a word and a phrase overlap, the explanation's own feature wins.
      if (!terms.includes(owners[start - from])) fill(owners, id, start, end);
    }
    for (let at = 0; at < spans.length; at += 2) fill(marks, REMOVED, spans[at], spans[at + 1]);

    const nodes = [];
    for (let start = 0, end = 1; start < marks.length; start = end++) {
      const [mark, owner] = [marks[start], owners[start]];
      while (end < marks.length && marks[end] === mark && owners[end] === owner) end++;
      const text = characters.slice(from + start, from + end).join("");
      nodes.push(mark === PLAIN ? text : word(mark, owner, text));
    }
    return nodes;
  }

  function word(mark, id, text) {
    const attributes = { "data-feature": used.has(id) ? id : null };
    return el(mark === REMOVED ? "strong" : "mark", attributes, text);
  }

  /** A long document is cut at spaces into blocks, which the browser lays out only when in view. */
  function blocks(row) {
    const [characters, tokens, parts] = [Array.from(model.textOf(row)), tokensOf(row), []];
    for (let from = 0, to = 0; from < characters.length; from = to) {
      const ends = ["\n", " "].map((gap) => characters.indexOf(gap, from + BLOCK_LENGTH) + 1);
      to = ends.find((end) => end > 0 && end < from + 2 * BLOCK_LENGTH) ?? characters.length;
      parts.push(el("div", { dir: "auto" }, marked(row, characters, from, to, tokens)));
    }
    return parts;
  }

  /** Without documents, the names of the features that a row holds. */
  function listed(row, most) {
    const terms = rowOf(model.terms, row);
    const others = rowOf(model.present, row).filter((id) => !terms.includes(id));
    const ids = [...terms, ...others.subarray(0, most)];
    const markOf = (place) => (place < terms.length ? REMOVED : PRESENT);
    return ids.flatMap((id, place) => [word(markOf(place), id, model.features[id]), " "]);
  }

  function excerpt(row, { features }, width) {
    const length = Math.ceil((GLANCE_LINES * width) / NARROW_LETTER);
    const starts = rowOf(model.spans, row).filter((_, at) => at % 2 === 0);
    const selected = (features.length ? tokensOf(row) : []).find(
      ({ start, id }) => features.includes(id) && starts.includes(start),
    );
    const centre = selected?.start ?? starts[0] ?? 0;
    const characters = Array.from(model.textOf(row).slice(0, 2 * (centre + length)));
    let from = Math.max(0, centre - LEAD_IN);
    const space = characters.indexOf(" ", from);
    if (from > 0 && space >= 0 && space < centre) from = space + 1;
    const to = Math.min(characters.length, from + length);
    return [from > 0 ? "… " : null, ...marked(row, characters, from, to, [])];
  }

  function follow({ target }) {
    if (target.dataset.feature === undefined || !getSelection().isCollapsed) return;
    store.toggleFeature(Number(target.dataset.feature), { alone: true });
  }

  return {
    noun: model.texts ? "document" : "row",
    groupNoun: "explanation",
    featuresTitle: "Features",
    featureCount: model.features.length,
    cellSize: 12,
    legend: [
      [el("strong", {}, "word"), "removed"],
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
      el("p.glance", { dir: "auto" }, model.texts ? excerpt(row, state, width) : listed(row, 40)),
    detail: (row) =>
      el(
        `div.document${model.texts ? "" : ".listed"}`,
        { onclick: follow },
        model.texts ? blocks(row) : listed(row, Number.POSITIVE_INFINITY),
      ),
    exported: [
      ["explanation", (row) => namesOf(rowOf(model.terms, row)).join("; ")],
      model.texts
        ? ["text", (row) => model.textOf(row)]
        : ["features", (row) => namesOf(rowOf(model.present, row)).join("; ")],
    ],
  };
}
