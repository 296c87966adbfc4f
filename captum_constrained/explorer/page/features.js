// Panel 1: the features that explanations use.

import { counted, el, find, formatCount, percent, refill } from "./dom.js";
import { VirtualList } from "./list.js";
import { featureName, swatch } from "./parts.js";

const FEATURE_HEIGHT = 28;

export function featuresPanel({ model, store, palette, kind }) {
  const search = find("#search");
  const sorters = [
    ["ratio", "", model.binary ? `share predicted ${model.classes[1]}` : "predicted class"],
    ["name", "Name", "name"],
    model.truth && ["errors", "Errors", "number of wrong predictions"],
    ["count", "Count", `number of ${kind.noun}s explained`],
  ].filter(Boolean);
  const largest = { count: 1, errors: 1 };
  let togetherById = null;

  /** Orders by the commonest predicted class, then by its share. */
  function lean({ byClass, count }) {
    if (model.binary) return (byClass[1] ?? 0) / count;
    const [label, rows] = Object.entries(byClass).reduce((a, b) => (b[1] > a[1] ? b : a));
    return rows / count - Number(label);
  }

  function sorted(features, { sort, reversed }) {
    if (sort === "name") return reversed ? features.reverse() : features;
    for (const feature of features) feature.key = sort === "ratio" ? lean(feature) : feature[sort];
    const sign = reversed ? -1 : 1;
    return features.sort((a, b) => sign * (b.key - a.key) || b.count - a.count);
  }

  function bar(feature, measure) {
    const width = `width:${(100 * feature[measure]) / largest[measure]}%`;
    const track = el("span.track", {}, el("i", { style: width }));
    const name = `span.measure.${measure}${feature[measure] ? "" : ".zero"}`;
    return el(name, {}, formatCount(feature[measure]), track);
  }

  function draw(feature) {
    const { id, count, byClass } = feature;
    const together = togetherById[id];
    const shares = Object.entries(byClass).map(
      ([label, rows]) => `${percent(rows, count)} predicted ${model.classes[label]}`,
    );
    const lines = [
      model.features[id],
      `Explains ${counted(count, kind.noun)}`,
      ...shares.slice(0, 12),
    ];
    if (together < count) lines.push(`${formatCount(together)} with the features selected`);
    return el(
      `div.feature.feature-grid${together ? "" : ".greyed"}`,
      { title: lines.join("\n") },
      swatch(palette.ofFeature(feature)),
      featureName(model, id),
      model.truth && bar(feature, "errors"),
      bar(feature, "count"),
    );
  }

  function sorter([key, label, meaning]) {
    const { sort, reversed } = store.state;
    const onclick = () => store.set({ sort: key, reversed: sort === key && !reversed });
    const arrow = sort !== key ? "" : reversed === (key === "name") ? "▾" : "▴";
    const title = `Sort by ${meaning}`;
    return el(
      `button.by-${key}`,
      { type: "button", "aria-pressed": sort === key, title, "aria-label": title, onclick },
      label || swatch("linear-gradient(90deg, #d55e00 50%, #0072b2 0)"),
      arrow,
    );
  }

  find("#features-title").textContent = kind.featuresTitle;
  find("#features").classList.toggle("unlabelled", model.truth === null);
  const list = new VirtualList(find("#features .list"), {
    height: () => FEATURE_HEIGHT,
    draw,
    isSelected: ({ id }) => store.state.features.includes(id),
    pick: ({ id }) =>
      store.toggleFeature(id, { alone: !togetherById[id] && !store.state.features.includes(id) }),
  });
  search.addEventListener("input", () => store.set({ search: search.value }, { minor: true }));
  search.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && list.items.length) list.pick(list.items[0]);
    if (event.key === "ArrowDown") {
      event.preventDefault();
      list.root.focus();
    }
  });

  let [drawnFeatures, drawnOrder] = [null, null];
  return (state, { features, together }) => {
    const order = [state.sort, state.reversed, state.search].join();
    const isNewQuery = together !== togetherById;
    togetherById = together;
    if (features === drawnFeatures && order === drawnOrder) {
      if (isNewQuery) list.redraw(() => true);
      return;
    }
    [drawnFeatures, drawnOrder] = [features, order];
    for (const measure of ["count", "errors"]) {
      largest[measure] = features.reduce((most, feature) => Math.max(most, feature[measure]), 1);
    }
    const wanted = state.search.trim().toLowerCase();
    const found = features.filter(({ id }) => model.lowerNames[id].includes(wanted));
    if (search.value !== state.search) search.value = state.search;
    search.placeholder = `Search ${formatCount(features.length)}`;
    refill(find("#sorters"), sorters.map(sorter));
    list.show(
      sorted(found, state),
      [wanted, state.sort, state.reversed, state.outcome, state.truth, state.predicted].join(),
      wanted ? "No explanation uses a feature of that name." : "No explanation is left.",
    );
  };
}
