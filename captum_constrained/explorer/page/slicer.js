// The dialog that adds a filter on a column.

import { columnTest, extremes, MISSING, operatorsFor } from "./columns.js";
import { counted, el, find, refill } from "./dom.js";
import { alphabet } from "./model.js";
import { levelOf } from "./payload.js";
import { isSame } from "./state.js";

const MOST_LEVELS_LISTED = 200;

export function bindSlicer(page) {
  const { model, store, kind } = page;
  const dialog = find("#slicer");
  const { column, operator, typed, listed, apply } = dialog.querySelector("form").elements;
  const option = (value, text = value) => el("option", { value }, text);
  const chosen = () => model.allColumns[column.value];
  const rows = () => page.view.found.rows;

  function rule() {
    const value =
      operator.value === MISSING ? "" : listed.hidden ? typed.value.trim() : listed.value;
    return { column: Number(column.value), operator: operator.value, value };
  }

  /** The button says how many rows the filter leaves, and cannot be pressed if none. */
  function preview() {
    const { value } = rule();
    const isLegal = value !== "" && !(chosen().numbers && Number.isNaN(Number(value)));
    const isWhole = operator.value === MISSING || !listed.hidden || isLegal;
    const count = isWhole ? rows().filter(columnTest(chosen(), rule())).length : 0;
    const lack = chosen().numbers ? "Type a number" : "Type a value";
    apply.textContent = isWhole ? `Show ${counted(count, kind.noun)}` : lack;
    apply.disabled = count === 0;
  }

  function chooseOperator() {
    const isListed = ["=", "≠"].includes(operator.value) && listed.options.length > 0;
    listed.hidden = !isListed;
    typed.hidden = isListed || operator.value === MISSING;
    preview();
  }

  function chooseColumn() {
    const { numbers, levels } = chosen();
    const operators = operatorsFor(chosen());
    refill(
      operator,
      operators.map((each) => option(each)),
    );
    operator.value = operators[0];
    const held = numbers ? [] : [...new Set(rows().map((row) => levelOf(chosen(), row)))];
    const few = held.length > MOST_LEVELS_LISTED ? [] : held.filter((level) => level !== undefined);
    refill(
      listed,
      few.sort(alphabet.compare).map((level) => option(level)),
    );
    listed.selectedIndex = 0;
    const range = numbers && extremes(numbers).map((end) => Number(end.toPrecision(7)));
    Object.assign(typed, { value: "", placeholder: range?.join(" to ") ?? levels[0] ?? "" });
    chooseOperator();
  }

  column.onchange = chooseColumn;
  operator.onchange = chooseOperator;
  for (const field of [typed, listed]) field.oninput = preview;
  // A notebook's frame may not submit a form, so the button and Enter are answered directly.
  apply.onclick = () => {
    dialog.close();
    store.filter({ where: [...store.state.where.filter((old) => !isSame(old, rule())), rule()] });
  };
  dialog.onkeydown = (event) => {
    if (event.key !== "Enter" || event.target !== typed) return;
    event.preventDefault();
    apply.click();
  };
  find("#open-slicer").hidden = model.allColumns.length === 0;
  find("#open-slicer").onclick = () => {
    refill(
      column,
      model.allColumns.map(({ name }, at) => option(at, name)),
    );
    chooseColumn();
    dialog.showModal();
    column.focus();
  };
}
