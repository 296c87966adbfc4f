// Around the panels: the headline, the filters, the current query and the legend.

import { counted, el, find, formatCount, percent, refill } from "./dom.js";
import { blend } from "./palette.js";
import { classTag, segment, swatch } from "./parts.js";
import { HAS_ADDRESS, NO_FILTER, NO_PICK, NO_QUERY } from "./state.js";

function outcomeFilters(model) {
  const filters = [["All", {}]];
  if (model.truth)
    filters.push(["Correct", { outcome: "correct" }], ["Errors", { outcome: "errors" }]);
  if (model.truth && model.binary) {
    filters.push(["False positives", { truth: 0, predicted: 1 }]);
    filters.push(["False negatives", { truth: 1, predicted: 0 }]);
  }
  return filters.map(([label, part]) => {
    const filter = { ...NO_FILTER, ...part };
    return { label, filter, count: model.order.filter((row) => model.passes(row, filter)).length };
  });
}

/** Work out in idle moments what each filter selects, which the model then keeps. */
function prepare(model, [filter, ...rest]) {
  window.requestIdleCallback?.(() => {
    model.select({ ...NO_QUERY, ...filter });
    if (rest.length) prepare(model, rest);
  });
}

function legend(page) {
  const { model, store, palette, kind } = page;
  const entry = (sample, meaning) => el("span.entry", {}, sample, meaning);
  const cell = (share) => el("i.cell", { style: `background:${blend("#4a5568", share)}` });
  const classes = palette.coloured.map((predicted) => {
    const onclick = () => store.filter({ predicted });
    const title = "Show only these predictions";
    const role = model.binary && predicted === 1 && !/^positive$/i.test(model.classes[1]);
    const button = el("button", { type: "button", title, onclick }, classTag(page, predicted));
    return el("span", {}, button, role ? " (positive)" : null);
  });
  return [
    entry("Predicted", classes),
    classes.length < model.classes.length ? entry(swatch(palette.ofClass(-1)), "others") : null,
    entry(el("span.ramp", {}, [0.3, 0.65, 1].map(cell)), "darker is surer"),
    model.truth && entry(el("i.cell.wrong", { style: "background:#aab1bd" }), "wrong"),
    ...kind.legend.map(([sample, meaning]) => entry(sample, meaning)),
  ];
}

export function toolbar(page) {
  const { model, store, kind } = page;
  const { explained, labelled, wrong } = model.totals;
  const filters = outcomeFilters(model);
  find("#headline").textContent = [
    counted(model.size, kind.noun),
    `${percent(explained, model.size)} explained`,
    labelled ? `${percent(labelled - wrong, labelled)} predicted correctly` : "no labels",
  ].join(" · ");
  prepare(model, [
    ...filters.map(({ filter }) => filter),
    ...page.palette.coloured.map((predicted) => ({ predicted })),
  ]);
  refill(find("#legend"), legend(page));
  find("#back").hidden = HAS_ADDRESS;
  find("#back").onclick = () => store.back();

  function removable(text, onclick) {
    const attributes = { type: "button", "aria-label": `Remove ${text}`, onclick };
    return el("button.chip.on", attributes, el("bdi", {}, text), el("span", {}, "×"));
  }

  return (state, view) => {
    const isOn = ({ filter }) => Object.keys(filter).every((key) => filter[key] === state[key]);
    refill(
      find("#outcomes"),
      filters.map((each) =>
        segment(each.label, formatCount(each.count), isOn(each), () => store.filter(each.filter)),
      ),
    );
    const chips = [];
    for (const role of filters.some(isOn) ? [] : Object.keys(NO_FILTER)) {
      if (state[role] === null) continue;
      const name = model.classes[state[role]];
      const text = {
        outcome: state.outcome,
        truth: `True: ${name}`,
        predicted: `Predicted: ${name}`,
      };
      chips.push(removable(text[role], () => store.set({ ...NO_PICK, [role]: null })));
    }
    for (const id of state.unexplained ? [] : state.features) {
      chips.push(removable(model.features[id], () => store.toggleFeature(id)));
    }
    if (state.cells.length || state.explanation !== null) {
      const group = state.unexplained ? "reason" : kind.groupNoun;
      const text = state.cells.length ? counted(state.cells.length, kind.noun) : `1 ${group}`;
      chips.push(removable(text, () => store.set(NO_PICK)));
    }
    const clear = el(
      "button.link",
      { type: "button", onclick: () => store.set(NO_QUERY) },
      "Clear",
    );
    const hint = el(
      "span.hint",
      {},
      `Pick ${kind.featuresTitle.toLowerCase()} to see what they explain.`,
    );
    refill(find("#query"), chips.length ? [...chips, clear] : [hint]);
    find("#back").disabled = store.past.length === 0;
    find("#export").disabled = view.rows.length === 0;
    find("#export").title = `Save the ${counted(view.rows.length, kind.noun)} selected`;
  };
}
