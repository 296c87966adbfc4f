// What a state selects. Each step narrows the one before, and recent results are kept.

import { columnTest } from "./columns.js";
import { Lookup } from "./lookup.js";
import { rowOf } from "./payload.js";
import { compareWithRest, OUTCOMES, tallyChoices, tallyFeatures, tallyGroups } from "./tallies.js";

const RESULTS_KEPT = 16;

export class Selector {
  #results = new WeakMap();

  constructor(model) {
    this.model = model;
    this.lookup = new Lookup(model);
  }

  /** What each panel shows in this state. Parts that have not changed are the same objects. */
  select(state) {
    const { model } = this;
    const { outcome, truth, predicted, becomes, features, part, explanation, cells } = state;
    const looked = this.lookedUp(state.lookup);
    const sliced = this.#kept(looked, [state.word, state.where], () =>
      this.#sliced(looked.rows, state),
    );
    const filtered = this.#kept(sliced, [outcome, truth, predicted, becomes], () => {
      const rows = sliced.filter((row) => this.#hasClasses(row, state));
      return { rows, features: tallyFeatures(model, rows) };
    });
    const found = this.#kept(filtered, features, () => {
      const rows = this.#holding(filtered.rows, features);
      return {
        rows,
        features: features.length ? tallyFeatures(model, rows) : filtered.features,
        choices: tallyChoices(model, this.#holding(sliced, features), state),
        sides: compareWithRest(model, rows),
        groups: tallyGroups(model, rows),
      };
    });
    const groups = this.#kept(found, [part], () =>
      found.groups.filter(({ rows }) => part === "all" || model.partOf(rows[0]) === part),
    );
    const rows = this.#kept(groups, [explanation, cells], () => {
      const picked = [];
      for (const group of groups) {
        if (explanation !== null && explanation !== group.id) continue;
        for (const row of group.rows) if (!cells.length || cells.includes(row)) picked.push(row);
      }
      return picked;
    });
    const shown = [state.shown, looked.best].find((row) => rows.includes(row)) ?? rows[0] ?? null;
    return { looked, filtered, found, groups, rows, shown };
  }

  /** The rows of the whole page that this text finds, and the one that it names, if any. */
  lookedUp(text) {
    return this.#kept(this, [text.trim()], () => this.lookup.find(text.trim()));
  }

  #sliced(rows, { word, where }) {
    const tests = where.map(({ column, ...rule }) =>
      columnTest(this.model.allColumns[column], rule),
    );
    const { present, tokens } = this.model;
    if (word !== null) tests.push((row) => rowOf(present ?? tokens, row).includes(word));
    return tests.reduce((left, test) => left.filter(test), rows);
  }

  #hasClasses(row, { outcome, truth, predicted, becomes }) {
    const { model } = this;
    return (
      (outcome === null || OUTCOMES[outcome](model, row)) &&
      (truth === null || model.truth[row] === truth) &&
      (predicted === null || model.predicted[row] === predicted) &&
      (becomes === null || model.becomes[row] === becomes)
    );
  }

  #holding(rows, features) {
    const holds = (id) => (row) => this.model.featuresOf(row).includes(id);
    return features.reduce((left, id) => left.filter(holds(id)), rows);
  }

  /** The result of `work`, unless it was done lately on the same `source` with these `choices`. */
  #kept(source, choices, work) {
    if (!this.#results.has(source)) this.#results.set(source, new Map());
    const [results, key] = [this.#results.get(source), JSON.stringify(choices)];
    if (!results.has(key)) results.set(key, work());
    // The first stays: it is most often the widest, the dearest to work out and most returned to.
    if (results.size > RESULTS_KEPT) results.delete([...results.keys()][1]);
    return results.get(key);
  }
}
