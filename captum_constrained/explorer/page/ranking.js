// Which features are listed, and in what order.

/** Where a feature occurs: with the picked ones, only without them, or only outside the filters. */
export const [TOGETHER, APART, FILTERED_OUT] = [0, 1, 2];

/** Orders by the commonest predicted class, then by its share. */
function lean(model, { byClass, count }) {
  if (model.binary) return (byClass[1] ?? 0) / count;
  const [label, rows] = Object.entries(byClass).reduce((a, b) => (b[1] > a[1] ? b : a));
  return rows / count - Number(label);
}

/** 0 for the very name, 1 for a name that starts so, and 2 for any other. */
export function closeness(name, wanted) {
  return name === wanted ? 0 : name.startsWith(wanted) ? 1 : 2;
}

/**
 * `tallies` has the counts by id for each reach. A feature is listed with those of its nearest
 * reach, which are those of the rows that picking it gives. A search covers every feature.
 */
export function rankFeatures(model, tallies, { sort, reversed, featureList }, wanted) {
  const listed = [];
  model.usedFeatures.forEach((id, place) => {
    const name = model.lowerNames[id];
    if (wanted ? !name.includes(wanted) : model.listOf(id) !== featureList) return;
    const reach = tallies.findIndex((byId) => byId[id] !== undefined);
    if (reach < 0) return;
    const tally = tallies[reach][id];
    const key = sort === "name" ? -place : sort === "ratio" ? lean(model, tally) : tally[sort];
    listed.push({ id, tally, reach, key, distance: wanted ? closeness(name, wanted) : 0 });
  });
  const sign = reversed ? -1 : 1;
  return listed.sort(
    (a, b) =>
      a.distance - b.distance ||
      a.reach - b.reach ||
      sign * (b.key - a.key) ||
      b.tally.count - a.tally.count,
  );
}
