// The data, and what follows from it whatever is selected. Nothing here touches the page.

import { levelOf, rowOf } from "./payload.js";

// A leading byte order mark is a character like any other, which offsets count.
const utf8 = new TextDecoder("utf-8", { ignoreBOM: true });

export const alphabet = new Intl.Collator("en", { numeric: true });

export class Model {
  constructor(data) {
    Object.assign(this, data);
    this.size = data.names.length;
    this.allColumns = [...data.columns, ...data.otherColumns];
    const rows = Array.from(data.names.keys());
    /** The class after a row's change; -1 if there is no change or the model has no classes. */
    this.becomes = Int32Array.from(rows, (row) =>
      data.explained[row] ? (data.predictedAfter?.[row] ?? -1) : -1,
    );
    this.wrong = Uint8Array.from(rows, (row) =>
      this.hasLabel(row) ? data.predicted[row] !== data.truth[row] : 0,
    );
    this.mended = this.wrong.map((wrong, row) => wrong && this.becomes[row] === data.truth[row]);
    /** Rows that need no change count as neither explained nor unexplained. */
    this.isMet = Uint8Array.from(rows, (row) => levelOf(data.status, row) === "already_met");
    this.sureness = this.#sureness();
    this.cheapestFirst = rows
      .filter((row) => data.explained[row])
      .sort((a, b) => data.cost[a] - data.cost[b]);
    this.order = rows.sort(
      (a, b) =>
        this.wrong[b] - this.wrong[a] ||
        data.predicted[b] - data.predicted[a] ||
        this.sureness[b] - this.sureness[a],
    );
    this.#group();
    this.shortestFirst = this.groups.toSorted((a, b) => a.terms.length - b.terms.length);
    this.totals = this.#totals();
    this.lowerNames = data.features.map((name) => name.toLowerCase());
    this.usedFeatures = [...new Set([...new Set(data.terms.values), ...(data.totalOf ?? [])])].sort(
      (a, b) => alphabet.compare(data.features[a], data.features[b]),
    );
  }

  textOf(row) {
    return utf8.decode(rowOf(this.texts, row));
  }

  hasLabel(row) {
    return this.truth !== null && this.truth[row] >= 0;
  }

  /** Features may come in two lists: a column's directions and its total, or motifs and classes. */
  listOf(id) {
    return id >= (this.secondList ?? Number.POSITIVE_INFINITY) ? 1 : 0;
  }

  /** The tab that lists a row. */
  partOf(row) {
    return this.explained[row] ? "explained" : this.isMet[row] ? "goal met" : "unexplained";
  }

  /** The features under which a row is counted. */
  featuresOf(row) {
    return this.groups[this.groupOf[row]].features;
  }

  /** How firmly each prediction is held, from 0 for the least to 1 for the most. */
  #sureness() {
    const other = (score) => (this.isProbability ? 1 - score : -score);
    const scores = this.before.map((score, row) =>
      this.target[row] === this.predicted[row] ? score : other(score),
    );
    const finite = scores.filter(Number.isFinite).sort();
    const [low, high] = [finite[0], finite.at(-1)];
    return scores.map((score) => (high > low ? Math.min((score - low) / (high - low), 1) || 0 : 1));
  }

  /** Rows with the same features share a group; so do unexplained rows with the same reason. */
  #group() {
    const numbers = new Map();
    this.groups = [];
    this.groupOf = Int32Array.from(this.names, (_, row) => {
      const terms = [...rowOf(this.terms, row).slice().sort()];
      const reason = this.explained[row] ? null : levelOf(this.obstacle, row) || "No reason given.";
      const key = reason ?? terms.join();
      if (!numbers.has(key)) {
        const features = this.totalOf ? [...terms, ...terms.map((id) => this.totalOf[id])] : terms;
        numbers.set(key, this.groups.length);
        this.groups.push({ id: this.groups.length, terms, features, reason });
      }
      return numbers.get(key);
    });
  }

  #totals() {
    const predicted = this.classes.map(() => 0);
    const totals = { explained: 0, met: 0, labelled: 0, wrong: 0, mended: 0, predicted };
    for (let row = 0; row < this.size; row++) {
      totals.explained += this.explained[row];
      totals.met += this.isMet[row];
      totals.labelled += this.hasLabel(row);
      totals.wrong += this.wrong[row];
      totals.mended += this.mended[row];
      predicted[this.predicted[row]]++;
    }
    return totals;
  }
}
