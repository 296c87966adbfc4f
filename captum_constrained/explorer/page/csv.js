// Saving the selection as a CSV file.

import { cellValue } from "./columns.js";
import { el, realize } from "./dom.js";
import { distinctNames } from "./names.js";
import { levelOf } from "./payload.js";
import { verdict, verdictAfter } from "./story.js";

const CELLS_AT_ONCE = 5000;
const BYTE_ORDER_MARK = "\ufeff"; // Without it Excel does not read UTF-8.

/** An apostrophe keeps a spreadsheet from running text as a formula. */
function csvField(value) {
  if (typeof value === "number") return Number.isNaN(value) ? "" : `${value}`;
  if (!value) return "";
  const guard = /^(\s*[=+\-@]|[\t\r])/.test(value) ? "'" : "";
  return `"${guard}${value.replaceAll('"', '""')}"`;
}

/** Pairs of a header and a function of the row. Only the user's columns have a colon in theirs. */
function exportedColumns({ model, kind }) {
  const ifExplained = (values) => (row) => (model.explained[row] ? values[row] : null);
  const ifLabelled = (...columns) => (model.truth ? columns : []);
  return [
    ["row", (row) => model.names[row]],
    ["predicted", (row) => model.classes[model.predicted[row]]],
    ...ifLabelled(
      ["true", (row) => model.classes[model.truth[row]]],
      ["outcome", (row) => verdict(model, row)],
    ),
    ["score_of", (row) => model.classes[model.target[row]]],
    ["score_before", (row) => model.before[row]],
    ["score_after", ifExplained(model.after)],
    ["predicted_after", (row) => model.classes[model.becomes[row]]],
    ...ifLabelled(["outcome_after", (row) => verdictAfter(model, row)]),
    ["cost", ifExplained(model.cost)],
    ...(model.refitShare ? [["refit_share", ifExplained(model.refitShare)]] : []),
    ["status", (row) => levelOf(model.status, row)],
    ["reason", (row) => levelOf(model.reason, row)],
    ...(model.texts ? [[kind.textName ?? "caption", (row) => model.textOf(row)]] : []),
    ...kind.exported,
    ...model.otherColumns.map((column) => [
      `other:${column.name}`,
      (row) => cellValue(column, row),
    ]),
  ];
}

export async function exportRows(page, rows) {
  const columns = exportedColumns(page);
  const line = (values) => `${values.map(csvField).join()}\r\n`;
  const parts = [BYTE_ORDER_MARK, line(distinctNames(columns.map(([name]) => name)))];
  const step = Math.ceil(CELLS_AT_ONCE / columns.length);
  for (let start = 0; start < rows.length; start += step) {
    await new Promise((resume) => setTimeout(resume)); // Lets the page paint and answer meanwhile.
    const some = rows.slice(start, start + step);
    parts.push(new Blob(some.map((row) => line(columns.map(([, value]) => value(row))))));
  }
  const href = URL.createObjectURL(new Blob(parts, { type: "text/csv" }));
  realize(el("a", { href, download: "selection.csv" })).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
