// Saving the selection as a CSV file.

import { el, realize } from "./dom.js";
import { classAfter, verdict } from "./parts.js";
import { levelOf } from "./payload.js";

const CELLS_AT_ONCE = 5000;
const BYTE_ORDER_MARK = "\ufeff"; // Without it Excel does not read UTF-8.

/** An apostrophe keeps a spreadsheet from running text as a formula. */
function csvField(value) {
  if (typeof value === "number") return Number.isNaN(value) ? "" : `${value}`;
  if (!value) return "";
  const guard = /^(\s*[=+\-@]|[\t\r])/.test(value) ? "'" : "";
  return `"${guard}${value.replaceAll('"', '""')}"`;
}

export async function exportRows({ model, kind }, rows) {
  const labelled = [
    ["true", (row) => model.classes[model.truth[row]]],
    ["outcome", (row) => verdict(model, row)],
  ];
  const columns = [
    ["row", (row) => model.names[row]],
    ["predicted", (row) => model.classes[model.predicted[row]]],
    ...(model.truth ? labelled : []),
    ["score_of", (row) => model.classes[model.target[row]]],
    ["score_before", (row) => model.before[row]],
    ["score_after", (row) => (model.explained[row] ? model.after[row] : null)],
    ["predicted_after", (row) => model.classes[classAfter(model, row)]],
    ["status", (row) => levelOf(model.status, row)],
    ["reason", (row) => levelOf(model.reason, row)],
    ...kind.exported,
  ];
  const line = (values) => `${values.map(csvField).join()}\r\n`;
  const parts = [BYTE_ORDER_MARK, line(columns.map(([name]) => name))];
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
