// Panel 1: the features that explanations use.

import { counted, el, find, formatCount, percent, refill } from "./dom.js";
import { intoLines, textMeasure } from "./lines.js";
import { VirtualList } from "./list.js";
import { featureName, linkButton, segment, swatch } from "./parts.js";
import { APART, FILTERED_OUT, rankFeatures, TOGETHER } from "./ranking.js";
import { NO_QUERY, toggled } from "./state.js";

const [NAME_LINE, FEATURE_MARGINS, BARS_WIDTH, MOST_NAME_LINES] = [16, 12, 146, 8];
const REACH_NOTES = {
  [APART]: "Never with those picked. Picking it starts a new selection.",
  [FILTERED_OUT]: "Only outside the filters. Picking it clears them.",
};

export function featuresPanel(page) {
  const { model, store, selector, palette, kind } = page;
  const search = find("#search");
  const sorters = [
    ["ratio", "", model.binary ? `share predicted ${model.classes[1]}` : "predicted class"],
    ["name", "Name", "name"],
    model.truth && ["errors", "Errors", "number of wrong predictions"],
    ["count", "Count", `number of ${kind.noun}s explained`],
  ].filter(Boolean);
  const largest = { count: 1, errors: 1 };
  const measure = textMeasure("600 13px");
  // Motifs are numbered by how well they tell a class, which is what gives a shortcut away.
  const sortKey = () => store.state.sort ?? (model.motifs?.kinds.length ? "name" : "count");
  const wanted = () => store.state.search.trim().toLowerCase();

  /** The name of a column or a class is shown whole, since long ones often start alike. */
  function nameLines(id, width) {
    if (model.kind === "text") return [];
    const pieces = model.features[id].match(/[^\s_]{1,12}(?:_| [↑↓]$|\s)?|[\s_]/gu) ?? [];
    const lines = intoLines(pieces, measure, width - BARS_WIDTH, MOST_NAME_LINES);
    return lines.flat().length === pieces.length ? lines : [];
  }

  function bar(tally, name) {
    const width = `width:${Math.min((100 * tally[name]) / largest[name], 100)}%`;
    const track = el("span.track", {}, el("i", { style: width }));
    return el(
      `span.measure.${name}${tally[name] ? "" : ".zero"}`,
      {},
      formatCount(tally[name]),
      track,
    );
  }

  function draw({ id, tally, reach }) {
    const { count, errors, mended, byClass } = tally;
    const shares = Object.entries(byClass).map(
      ([label, rows]) => `${percent(rows, count)} predicted ${model.classes[label]}`,
    );
    const title = [
      model.features[id],
      REACH_NOTES[reach],
      `Explains ${counted(count, kind.noun)}`,
      errors && `Its explanations mend ${formatCount(mended)} of ${counted(errors, "error")}`,
      ...shares.slice(0, 12),
    ];
    const lines = nameLines(id, list.view.width).map((pieces) => el("div", {}, pieces.join("")));
    return el(
      `div.feature.feature-grid${reach === TOGETHER ? "" : ".greyed"}`,
      { title: title.filter(Boolean).join("\n") },
      swatch(palette.ofFeature(tally)),
      lines.length > 1 ? el("div.name.wrapped", {}, lines) : featureName(page, id),
      model.truth && bar(tally, "errors"),
      bar(tally, "count"),
      kind.sample?.draw(id) ?? null,
    );
  }

  function sorter([key, label, meaning]) {
    const [sort, { reversed }] = [sortKey(), store.state];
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

  function pick({ id, reach }) {
    const picked = store.state.features;
    const features = reach === TOGETHER || picked.includes(id) ? toggled(picked, id) : [id];
    store.filter({ ...(reach === FILTERED_OUT ? NO_QUERY : {}), features, search: "" });
    if (features.includes(id)) list.reveal(list.items.findIndex((item) => item.id === id));
  }

  /** What a search's list does not say: that a name is used elsewhere, or explains nothing. */
  function searchNote([first]) {
    const lookup = store.state.search.trim();
    if (first?.reach === FILTERED_OUT) return [REACH_NOTES[FILTERED_OUT]];
    if (!lookup || first?.distance === 0 || (first && !model.lowerNames.includes(wanted())))
      return [];
    const { length } = selector.lookedUp(lookup).rows;
    const show = () => store.set({ ...NO_QUERY, lookup, search: "" });
    const link = linkButton(`Find it in ${counted(length, kind.noun)}`, show);
    return [`No explanation uses “${lookup}”. `, length ? link : null];
  }

  find("#features-title").textContent = kind.featuresTitle;
  find("#features").classList.toggle("unlabelled", model.truth === null);
  find("#feature-lists").hidden = !model.secondList;
  const list = new VirtualList(find("#features .list"), {
    height: ({ id }, width) =>
      kind.sample?.height(id) ?? FEATURE_MARGINS + NAME_LINE * (nameLines(id, width).length || 1),
    draw,
    isSelected: ({ id }) => store.state.features.includes(id),
    pick,
  });
  search.addEventListener("input", () => store.set({ search: search.value }, { run: "search" }));
  search.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" && event.key !== "ArrowDown") return;
    event.preventDefault();
    // Enter completes a name only if there is one way to, and what was typed is no name itself.
    const [first, second] = list.items;
    const isCompletion =
      first?.distance === 1 && second?.distance !== 1 && !model.lowerNames.includes(wanted());
    if (event.key === "Enter" && wanted() && (first?.distance === 0 || isCompletion)) pick(first);
    else (first ? list.root : find("#search-note button"))?.focus();
  });

  let drawn = [];
  return (state, { found, filtered }) => {
    const sources = [found, state.sort, state.reversed, state.search, state.featureList];
    if (sources.every((source, at) => source === drawn[at])) return;
    drawn = sources;
    const tallies = [found.features, filtered.features];
    if (wanted()) tallies.push(selector.select(NO_QUERY).found.features);
    const items = rankFeatures(model, tallies, { ...state, sort: sortKey() }, wanted());
    for (const name of ["count", "errors"]) {
      largest[name] = items.reduce(
        (most, { tally, reach }) => (reach === TOGETHER ? Math.max(most, tally[name]) : most),
        1,
      );
    }
    if (search.value !== state.search) search.value = state.search;
    const tab = (label, featureList) =>
      segment(label, null, state.featureList === featureList, () =>
        store.set({ featureList, search: "" }),
      );
    refill(find("#feature-lists"), model.secondList ? kind.featureLists.map(tab) : []);
    refill(find("#sorters"), sorters.map(sorter));
    refill(find("#search-note"), searchNote(items));
    const lack = found.sides[0].explained
      ? "None occurs in this selection."
      : "Nothing here is explained.";
    list.show(items, sources, wanted() ? "" : lack);
  };
}
