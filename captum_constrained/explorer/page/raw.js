// Panel 4: one instance in full.

import { cellText } from "./columns.js";
import { el, find, refill } from "./dom.js";
import { lineHeader } from "./parts.js";
import { rowSummary, whyNot } from "./summary.js";

const WORD_HEIGHT = 30;

export function rawPanel(page) {
  const { model, kind } = page;
  const root = find("#detail");
  root.tabIndex = 0; // So that the keyboard can scroll it.
  let [shown, sought] = [undefined, null];

  /** Unless a word that was asked for is in view, scroll to the first; else to one removed. */
  function scrollToWord() {
    const asked = root.querySelectorAll(".document .sought");
    const words = asked.length ? [...asked] : [root.querySelector(".document strong")];
    if (words[0] === null) return;
    const { top, bottom } = root.getBoundingClientRect();
    const from = Math.max(top, root.querySelector(".summary").getBoundingClientRect().bottom);
    const placeOf = (word) => word.getBoundingClientRect().top;
    if (words.some((word) => placeOf(word) >= from && placeOf(word) + WORD_HEIGHT <= bottom))
      return;
    root.scrollTop += placeOf(words[0]) - (top + 0.7 * (bottom - top));
  }

  function otherColumns(row) {
    if (!model.otherColumns.length) return null;
    const line = (column) =>
      el("tr", {}, lineHeader(column.name), el("td", {}, cellText(column, row)));
    const title = el("caption", {}, "Not seen by the model");
    return el("table.row.others", {}, title, el("tbody", {}, model.otherColumns.map(line)));
  }

  return (state, { shown: row }) => {
    const asked = JSON.stringify([state.features, state.word, state.lookup]);
    if (row === shown && asked === sought) return;
    const isNewRow = row !== shown;
    [shown, sought] = [row, asked];
    find("#raw-name").textContent = row === null ? "" : `#${model.names[row]}`;
    root.dataset.empty = row === null ? "Nothing is selected." : "";
    // Not reused, or text that the reader selected would stay selected in the next document.
    if (isNewRow) root.querySelector(".body")?.remove();
    if (row === null) {
      root.replaceChildren();
      return;
    }
    const body = el("div.body", {}, whyNot(model, row), kind.detail(row, state), otherColumns(row));
    refill(root, [rowSummary(page, row), body]);
    if (isNewRow) root.scrollTop = 0;
    scrollToWord();
  };
}
