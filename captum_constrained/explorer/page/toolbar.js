// The filters above the panels. Each count is the number of rows that choosing it gives.

import { el, find, formatCount, refill } from "./dom.js";
import { segment } from "./parts.js";
import { outcomesOf } from "./tallies.js";

const capitalised = (text) => text[0].toUpperCase() + text.slice(1);

export function toolbar({ model, store }) {
  const lookup = find("#lookup");
  lookup.oninput = () => store.filter({ lookup: lookup.value }, { run: "lookup" });
  lookup.onkeydown = ({ key }) => {
    if (key === "Enter") find("#descriptors .list").focus();
  };
  const menus = { predicted: "Predicted", becomes: "Becomes" };
  for (const role of Object.keys(menus)) {
    const menu = find(`#${role}`);
    menu.hidden = !model.predictedAfter || (role === "becomes" && model.binary);
    menu.onchange = () => store.filter({ [role]: menu.value ? Number(menu.value) : null });
  }

  function drawMenu(role, chosen, counts) {
    const options = counts.map((count, value) =>
      count || value === chosen
        ? el("option", { value }, `${model.classes[value]} (${formatCount(count)})`)
        : null,
    );
    const any = el("option", { value: "" }, chosen === null ? `${menus[role]}: any` : "Any");
    refill(find(`#${role}`), [any, options]);
    find(`#${role}`).value = chosen ?? "";
  }

  let drawn = null;
  return (state, { found: { choices } }) => {
    if (lookup.value !== state.lookup) lookup.value = state.lookup;
    if (choices === drawn) return;
    drawn = choices;
    const button = (outcome, count) =>
      segment(capitalised(outcome ?? "all"), count, outcome === state.outcome, () =>
        store.filter({ outcome }),
      );
    const buttons = outcomesOf(model).map((outcome, at) => button(outcome, choices.outcome[at]));
    refill(find("#outcomes"), [button(null, choices.all), buttons]);
    for (const role of Object.keys(menus)) drawMenu(role, state[role], choices[role]);
  };
}
