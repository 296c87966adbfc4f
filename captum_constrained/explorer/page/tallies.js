// Counts over a set of rows.

export const OUTCOMES = {
  correct: (model, row) => model.hasLabel(row) && !model.wrong[row],
  errors: (model, row) => model.wrong[row] === 1,
  "false positives": (model, row) => model.wrong[row] === 1 && model.predicted[row] === 1,
  "false negatives": (model, row) => model.wrong[row] === 1 && model.predicted[row] === 0,
};

export function outcomesOf(model) {
  return Object.keys(OUTCOMES).slice(0, model.truth ? (model.binary ? 4 : 2) : 0);
}

/** By feature id. A feature that none of the rows has is left empty. */
export function tallyFeatures(model, rows) {
  const byId = new Array(model.features.length);
  for (const row of rows) {
    const predicted = model.predicted[row];
    for (const id of model.featuresOf(row)) {
      byId[id] ??= { id, count: 0, errors: 0, mended: 0, byClass: {} };
      const feature = byId[id];
      feature.count++;
      feature.errors += model.wrong[row];
      feature.mended += model.mended[row];
      feature.byClass[predicted] = (feature.byClass[predicted] ?? 0) + 1;
    }
  }
  return byId;
}

/** The rows by explanation, the most frequent first, and then the unexplained by reason. */
export function tallyGroups(model, rows) {
  const byId = new Array(model.groups.length);
  for (const row of rows) {
    const id = model.groupOf[row];
    if (byId[id] === undefined) {
      const { terms, reason } = model.groups[id];
      byId[id] = { id, terms, reason, rows: [row], errors: 0, mended: 0 };
    } else byId[id].rows.push(row);
    byId[id].errors += model.wrong[row];
    byId[id].mended += model.mended[row];
  }
  const groups = model.shortestFirst.map(({ id }) => byId[id]).filter(Boolean);
  return groups.sort(
    (a, b) => (a.reason !== null) - (b.reason !== null) || b.rows.length - a.rows.length,
  );
}

/** Pairs of a class and the number of rows that end in it, the commonest first. */
export function tallyEnds(model, rows) {
  const counts = new Map();
  for (const row of rows) {
    const label = model.becomes[row];
    if (label >= 0) counts.set(label, (counts.get(label) ?? 0) + 1);
  }
  return [...counts].sort((a, b) => b[1] - a[1]);
}

/** How many rows each choice in the toolbar would give, with the other choices as they are. */
export function tallyChoices(model, rows, { outcome, truth, predicted, becomes }) {
  const tests = outcomesOf(model).map((name) => OUTCOMES[name]);
  const counts = {
    all: 0,
    outcome: tests.map(() => 0),
    predicted: model.classes.map(() => 0),
    becomes: model.classes.map(() => 0),
  };
  for (const row of rows) {
    if (truth !== null && model.truth[row] !== truth) continue;
    const hasOutcome = outcome === null || OUTCOMES[outcome](model, row);
    const hasStart = predicted === null || model.predicted[row] === predicted;
    const hasEnd = becomes === null || model.becomes[row] === becomes;
    if (hasOutcome && hasEnd) counts.predicted[model.predicted[row]]++;
    if (hasOutcome && hasStart && model.becomes[row] >= 0) counts.becomes[model.becomes[row]]++;
    if (!hasStart || !hasEnd) continue;
    counts.all++;
    for (let at = 0; at < tests.length; at++) counts.outcome[at] += tests[at](model, row);
  }
  return counts;
}

/** The same figures for these rows and for all others. */
export function compareWithRest(model, rows) {
  const isRest = new Uint8Array(model.size).fill(1);
  for (const row of rows) isRest[row] = 0;
  const sides = [0, 1].map(() => ({ rows: 0, met: 0, labelled: 0, wrong: 0, costs: [] }));
  for (let row = 0; row < model.size; row++) {
    const side = sides[isRest[row]];
    side.rows++;
    side.met += model.isMet[row];
    side.labelled += model.hasLabel(row);
    side.wrong += model.wrong[row];
  }
  for (const row of model.cheapestFirst) sides[isRest[row]].costs.push(model.cost[row]);
  return sides.map(({ costs, ...counts }) => ({
    ...counts,
    explained: costs.length,
    medianCost: (costs[(costs.length - 1) >> 1] + costs[costs.length >> 1]) / 2,
  }));
}

/** The confusion matrix's cells that have any rows, the largest first. */
export function tallyConfusions(model) {
  const cells = new Map();
  for (let row = 0; row < model.size; row++) {
    if (model.truth !== null && !model.hasLabel(row)) continue;
    const [truth, predicted] = [model.truth?.[row] ?? null, model.predicted[row]];
    const key = truth * model.classes.length + predicted;
    if (!cells.has(key)) cells.set(key, { truth, predicted, count: 0, mended: 0 });
    cells.get(key).count++;
    cells.get(key).mended += model.mended[row];
  }
  return [...cells.values()].sort((a, b) => b.count - a.count);
}
