// Finding rows by their id, a cell, their caption or their text.

import { columnTest } from "./columns.js";

const BYTES_AT_ONCE = 200_000;

export class Lookup {
  #texts = [];

  constructor(model) {
    this.model = model;
  }

  /** Read the texts a few at a time, between the page's other work, so that typing is not held up. */
  prepare() {
    if (!this.model.texts || this.#texts.length === this.model.size) return;
    this.#read(BYTES_AT_ONCE);
    setTimeout(() => this.prepare());
  }

  #read(bytes) {
    const [{ model }, texts] = [this, this.#texts];
    const end = model.texts.starts[texts.length] + bytes;
    while (texts.length < model.size && model.texts.starts[texts.length] <= end) {
      texts.push(model.textOf(texts.length).toLowerCase());
    }
  }

  /**
   * Text matches anywhere, in any case, and a number matches whole. `best` is the row with that id,
   * or else the only one with that very cell. "#12" is the id 12 and nothing else.
   */
  find(typed) {
    const { names, order, allColumns, texts } = this.model;
    if (!typed) return { rows: order, best: null };
    const wanted = typed.toLowerCase();
    this.names ??= names.map((name) => name.toLowerCase());
    const id = wanted.replace(/^#/, "");
    const named = order.filter((row) => this.names[row] === id || this.names[row] === wanted);
    if (named.length && id !== wanted) return { rows: named, best: named[0] };

    const isNumber = Number.isFinite(Number(wanted));
    const inCells = (operator) =>
      allColumns
        .filter((column) => isNumber || !column.numbers)
        .map((column) =>
          columnTest(column, { operator: column.numbers ? "=" : operator, value: typed }),
        );
    const tests = inCells("contains");
    tests.push((row) => (isNumber ? this.names[row] === id : this.names[row].includes(wanted)));
    if (texts) {
      this.#read(Number.POSITIVE_INFINITY);
      tests.push((row) => this.#texts[row].includes(wanted));
    }
    const rows = order.filter((row) => tests.some((test) => test(row)));
    const exactly = inCells("=");
    const exact = rows.filter((row) => exactly.some((test) => test(row)));
    return { rows, best: named[0] ?? (exact.length === 1 ? exact[0] : null) };
  }
}
