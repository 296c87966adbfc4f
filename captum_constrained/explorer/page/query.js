// Under the toolbar: what is selected, how it compares with the rest, and a way out of a dead end.

import { counted, el, find, formatCount, percent, refill } from "./dom.js";
import { featureName, linkButton } from "./parts.js";
import { NO_PICK, NO_QUERY, toggled } from "./state.js";
import { formatCost } from "./story.js";

const ROLES = { truth: "True", predicted: "Predicted", becomes: "Becomes" };

export function queryBar(page) {
  const { model, store, kind } = page;

  function removable(text, onclick, label = el("bdi.name", {}, text)) {
    const attributes = { type: "button", title: text, "aria-label": `Remove ${text}`, onclick };
    return el("button.chip.on", attributes, label, el("span", {}, "×"));
  }

  function ruleChip({ column, operator, value }, onclick) {
    const [{ name }, test] = [model.allColumns[column], ` ${operator} ${value}`.trimEnd()];
    const label = el("span.name.split", {}, page.columnName(name), el("span.way", {}, test));
    return removable(name + test, onclick, label);
  }

  function chips(state) {
    const { where, word, features, cells, explanation, part } = state;
    const without = (changes) => () => store.filter({ ...changes, part });
    const picked = cells.length ? counted(cells.length, kind.noun) : "1 group";
    return [
      ...Object.entries(ROLES)
        .filter(([role]) => state[role] !== null)
        .map(([role, name]) =>
          removable(`${name}: ${model.classes[state[role]]}`, without({ [role]: null })),
        ),
      ...where.map((rule, at) => ruleChip(rule, without({ where: where.toSpliced(at, 1) }))),
      word !== null && removable(`Has: ${model.features[word]}`, without({ word: null })),
      ...features.map((id) =>
        removable(
          model.features[id],
          without({ features: toggled(features, id) }),
          featureName(page, id),
        ),
      ),
      part !== "all" && removable(`Only ${part}`, () => store.filter({})),
      (cells.length || explanation !== null) && removable(picked, () => store.set(NO_PICK)),
    ].filter(Boolean);
  }

  function side(name, { rows, met, explained, medianCost, wrong, labelled }) {
    const figure = (before, value, after) => el("td", {}, before, el("b", {}, value), after);
    return el(
      "tr",
      {},
      el("th", { scope: "row" }, name),
      figure("", formatCount(rows), ` ${kind.noun}${rows === 1 ? "" : "s"}`),
      model.totals.met ? figure("", formatCount(rows - met), " to change") : null,
      figure("", rows > met ? percent(explained, rows - met) : "–", " explained"),
      figure("median cost ", formatCost(medianCost), ""),
      model.truth && figure("", labelled ? percent(wrong, labelled) : "–", " wrong"),
    );
  }

  function notice(state, { looked, found, rows }) {
    if (store.warning) return [store.warning];
    const [lookup, all] = [state.lookup.trim(), looked.rows.length];
    if (lookup && all === 0) return [`No id, cell or text has “${lookup}”.`];
    if (lookup && all > found.rows.length) {
      const show = () => store.set({ ...NO_QUERY, lookup: state.lookup });
      const outside = counted(all - found.rows.length, kind.noun);
      const link = linkButton(`Show all ${formatCount(all)}`, show);
      return [`“${lookup}” is also in ${outside} outside this selection. `, link];
    }
    return rows.length || !model.size ? [] : ["Nothing fits all of this selection."];
  }

  return (state, view) => {
    const [slice, rest] = view.found.sides;
    const isNarrowed = view.rows.length < model.size;
    const hint = el(
      "span.hint",
      {},
      `Pick ${kind.featuresTitle.toLowerCase()} to see what they explain.`,
    );
    const listed = chips(state);
    const clear = linkButton("Clear", () => store.set({ ...NO_QUERY, search: "" }));
    refill(find("#query"), listed.length || isNarrowed ? [...listed, clear] : [hint]);
    refill(
      find("#comparison"),
      rest.rows ? [side("Slice", slice), side("Rest", rest)] : [side("All", slice)],
    );
    refill(find("#notice"), notice(state, view));
    find("#back").disabled = store.past.length === 0;
    find("#export").disabled = view.rows.length === 0;
    find("#export").title = `Save the ${counted(view.rows.length, kind.noun)} selected`;
  };
}
