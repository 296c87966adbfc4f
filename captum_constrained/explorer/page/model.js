// The data, and what a selection means. Nothing here touches the page.

import { levelOf, rowOf } from "./payload.js";

// A leading byte order mark is a character like any other, which offsets count.
const utf8 = new TextDecoder("utf-8", { ignoreBOM: true });

const RESULTS_KEPT = 16;

export class Model {
  #results = new WeakMap();

  constructor(data) {
    Object.assign(this, data);
    this.size = data.names.length;
    this.wrong = Uint8Array.from(data.predicted, (predicted, row) =>
      this.hasLabel(row) ? predicted !== data.truth[row] : 0,
    );
    const isShare = (score) => !(score < 0 || score > 1);
    this.isProbability = data.before.every(isShare) && data.after.every(isShare);
    this.sureness = this.#sureness();
    this.order = Array.from(data.names.keys()).sort(
      (a, b) =>
        this.wrong[b] - this.wrong[a] ||
        data.predicted[b] - data.predicted[a] ||
        this.sureness[b] - this.sureness[a],
    );
    this.#group();
    this.shortestFirst = this.groups.toSorted((a, b) => a.terms.length - b.terms.length);
    this.totals = this.#totals();
    this.lowerNames = data.features.map((name) => name.toLowerCase());
    const alphabet = new Intl.Collator("en", { numeric: true });
    this.usedFeatures = [...new Set(data.terms.values)].sort((a, b) =>
      alphabet.compare(data.features[a], data.features[b]),
    );
  }

  textOf(row) {
    return utf8.decode(rowOf(this.texts, row));
  }

  hasLabel(row) {
    return this.truth !== null && this.truth[row] >= 0;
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
      const terms = rowOf(this.terms, row).slice().sort();
      const reason = this.explained[row] ? null : levelOf(this.reason, row) || "No reason given.";
      const key = reason ?? terms.join();
      if (!numbers.has(key)) {
        numbers.set(key, this.groups.length);
        this.groups.push({ id: this.groups.length, terms: [...terms], reason });
      }
      return numbers.get(key);
    });
  }

  #totals() {
    const totals = { explained: 0, labelled: 0, wrong: 0, predicted: this.classes.map(() => 0) };
    for (let row = 0; row < this.size; row++) {
      totals.explained += this.explained[row];
      totals.labelled += this.hasLabel(row);
      totals.wrong += this.wrong[row];
      totals.predicted[this.predicted[row]]++;
    }
    return totals;
  }

  /** Whether a row gets through the filters on its true and predicted class. */
  passes(row, { outcome, truth, predicted }) {
    if (outcome === "errors" && !this.wrong[row]) return false;
    if (outcome === "correct" && (this.wrong[row] || !this.hasLabel(row))) return false;
    if (truth !== null && this.truth[row] !== truth) return false;
    return predicted === null || this.predicted[row] === predicted;
  }

  /** What each panel shows in this state. Parts that have not changed are the same objects. */
  select(state) {
    const { outcome, truth, predicted, features, unexplained, explanation, cells } = state;
    const filtered = this.#kept(this, [outcome, truth, predicted], () => {
      const rows = [[], []];
      for (const row of this.order)
        if (this.passes(row, state)) rows[this.explained[row]].push(row);
      return { unexplained: rows[0], explained: rows[1], features: this.#tally(rows[1]) };
    });
    const found = this.#kept(filtered, features, () => {
      let rows = filtered.explained;
      for (const feature of features) {
        rows = rows.filter((row) => this.groups[this.groupOf[row]].terms.includes(feature));
      }
      const together = new Int32Array(this.features.length);
      for (const row of rows) for (const id of this.groups[this.groupOf[row]].terms) together[id]++;
      return { rows, together };
    });
    const groups = this.#kept(found, [unexplained], () =>
      this.#gather(unexplained ? filtered.unexplained : found.rows),
    );
    const rows = this.#kept(groups, [explanation, ...cells], () => {
      const picked = [];
      for (const group of groups) {
        if (explanation !== null && explanation !== group.id) continue;
        for (const row of group.rows) if (!cells.length || cells.includes(row)) picked.push(row);
      }
      return picked;
    });
    return {
      features: filtered.features,
      together: found.together,
      groups,
      rows,
      shown: rows.includes(state.shown) ? state.shown : (rows[0] ?? null),
      matching: found.rows.length,
      unexplained: filtered.unexplained.length,
    };
  }

  /** The result of `work`, unless it was done lately on the same `source` with these `choices`. */
  #kept(source, choices, work) {
    if (!this.#results.has(source)) this.#results.set(source, new Map());
    const [results, key] = [this.#results.get(source), choices.join()];
    if (!results.has(key)) results.set(key, work());
    // The first stays: it is most often the widest, the dearest to work out and most returned to.
    if (results.size > RESULTS_KEPT) results.delete([...results.keys()][1]);
    return results.get(key);
  }

  #gather(rows) {
    const byId = new Array(this.groups.length);
    for (const row of rows) {
      const id = this.groupOf[row];
      if (byId[id] === undefined) {
        const { terms, reason } = this.groups[id];
        byId[id] = { id, terms, reason, rows: [row], errors: 0 };
      } else byId[id].rows.push(row);
      byId[id].errors += this.wrong[row];
    }
    const groups = this.shortestFirst.map(({ id }) => byId[id]).filter(Boolean);
    return groups.sort((a, b) => b.rows.length - a.rows.length);
  }

  /** Counts for each feature over `rows`. */
  #tally(rows) {
    const byId = new Array(this.features.length);
    for (const row of rows) {
      const predicted = this.predicted[row];
      for (const id of this.groups[this.groupOf[row]].terms) {
        byId[id] ??= { id, count: 0, errors: 0, byClass: {} };
        const feature = byId[id];
        feature.count++;
        feature.errors += this.wrong[row];
        feature.byClass[predicted] = (feature.byClass[predicted] ?? 0) + 1;
      }
    }
    return this.usedFeatures.map((id) => byId[id]).filter(Boolean);
  }

  /** The confusion matrix's cells that have any rows, the largest first. */
  confusion() {
    const cells = new Map();
    for (let row = 0; row < this.size; row++) {
      if (this.truth !== null && !this.hasLabel(row)) continue;
      const [truth, predicted] = [this.truth?.[row] ?? null, this.predicted[row]];
      const key = truth * this.classes.length + predicted;
      if (!cells.has(key)) cells.set(key, { truth, predicted, count: 0 });
      cells.get(key).count++;
    }
    return [...cells.values()].sort((a, b) => b.count - a.count);
  }
}
