// Marking the words of a document. Offsets count code points, as Python's do.

import { el } from "./dom.js";
import { rowOf } from "./payload.js";

// The flags that a character can have.
export const [PRESENT, REMOVED, SOUGHT] = [1, 2, 4];
const MOST_MATCHES = 200;

export function tokensOf(model, row) {
  const { starts, gaps, lengths, values } = model.tokens;
  const tokens = [];
  for (let at = starts[row], end = 0; at < starts[row + 1]; at++) {
    const start = end + gaps[at];
    end = start + lengths[at];
    tokens.push({ start, end, id: values[at] });
  }
  return tokens;
}

function matchesOf(text, typed) {
  // Only the dotted capital I would become two characters.
  const [lower, wanted] = [text, typed].map((each) => each.replaceAll("İ", "i").toLowerCase());
  const [spans, length] = [[], Array.from(wanted).length];
  let end = 0;
  for (const gap of lower.split(wanted, MOST_MATCHES).slice(0, -1)) {
    end += Array.from(gap).length + length;
    spans.push({ start: end - length, end });
  }
  return spans;
}

/** Where the document has what was asked for last: a picked feature, a word or a typed text. */
export function soughtIn(model, row, { features, word, lookup }) {
  if (features.length) {
    const spans = rowOf(model.spans, row);
    const isRemoved = ({ start, end }) =>
      spans.some((from, at) => at % 2 === 0 && from < end && spans[at + 1] > start);
    return tokensOf(model, row).filter((token) => token.id === features.at(-1) && isRemoved(token));
  }
  if (word !== null) return tokensOf(model, row).filter(({ id }) => id === word);
  return lookup.trim() ? matchesOf(model.textOf(row), lookup.trim()) : [];
}

export function markedWord(flags, id, text) {
  const tag = flags & REMOVED ? "strong" : flags & PRESENT ? "mark" : "span";
  return el(flags & SOUGHT ? `${tag}.sought` : tag, { "data-feature": id < 0 ? null : id }, text);
}

/** Characters `from` to `to` as nodes. */
export function marked(model, row, characters, { from, to, tokens, sought }) {
  const flags = new Uint8Array(to - from);
  const owners = new Int32Array(to - from).fill(-1);
  const flag = (value, start, end) => {
    for (let at = Math.max(start, from); at < Math.min(end, to); at++) flags[at - from] |= value;
  };
  const [spans, terms] = [rowOf(model.spans, row), rowOf(model.terms, row)];
  for (const { start, end, id } of tokens) {
    if (end <= from || start >= to) continue;
    flag(PRESENT, start, end);
    // Where a word and a phrase overlap, the explanation's own feature wins.
    if (!terms.includes(owners[start - from]))
      owners.fill(id, Math.max(start - from, 0), end - from);
  }
  for (let at = 0; at < spans.length; at += 2) flag(REMOVED, spans[at], spans[at + 1]);
  for (const { start, end } of sought) flag(SOUGHT, start, end);

  const nodes = [];
  for (let start = 0, end = 1; start < flags.length; start = end++) {
    const [own, owner] = [flags[start], owners[start]];
    while (end < flags.length && flags[end] === own && owners[end] === owner) end++;
    const text = characters.slice(from + start, from + end).join("");
    nodes.push(own ? markedWord(own, owner, text) : text);
  }
  return nodes;
}
