// How rows of a table are shown.

import { el, rectangle } from "./dom.js";
import { levelOf } from "./payload.js";

const MOST_GLANCED = 12;

/** A cell as a number or a string; null where it is missing. */
function cellValue(column, row) {
  if (!column.numbers) return levelOf(column, row) ?? null;
  const value = column.numbers[row];
  if (Number.isNaN(value)) return null;
  if (column.numbers instanceof Float64Array) return value;
  const readings = [6, 7, 8, 9].map((digits) => Number(value.toPrecision(digits)));
  return readings.find((reading) => Math.fround(reading) === value);
}

function cellText(column, row) {
  const value = cellValue(column, row) ?? "missing";
  const isLong = typeof value === "number" && !Number.isInteger(value) && Math.abs(value) < 1e6;
  return `${isLong ? Number(value.toPrecision(7)) : value}`;
}

/** A function from a row to where its value lies in the column's range, from 0 to 1. */
function levelIn({ numbers, levels, codes }) {
  if (!numbers) return (row) => (codes[row] < 0 ? Number.NaN : (codes[row] + 1) / levels.length);
  let [low, high] = [Number.POSITIVE_INFINITY, Number.NEGATIVE_INFINITY];
  for (const value of numbers) {
    if (value < low) low = value;
    if (value > high) high = value;
  }
  return (row) => (numbers[row] - low) / (high - low || 1);
}

export function tableKind(model) {
  const { columns } = model;
  const heights = columns.map(levelIn);
  const changesOf = (row) =>
    model.changes[row].map(([feature, column, old, now]) => ({ feature, column, old, now }));

  function line(name, old, now) {
    const cells = [el("th", { scope: "row" }, name), el("td", {}, old)];
    const otherwise = model.keeps ? "not needed" : old;
    if (now === undefined) return el("tr", {}, cells, el("td.same", {}, otherwise));
    return el("tr.changed", {}, cells, el("td", {}, el("strong", {}, now)));
  }

  return {
    noun: "row",
    groupNoun: "explanation",
    featuresTitle: "Features",
    featureCount: columns.length,
    cellSize: 12,
    legend: [
      [el("strong", {}, "value"), model.keeps ? "kept" : "changed"],
      [el("b", {}, "↑ ↓ →"), "raised, lowered, switched"],
    ],
    strip(row, width, height) {
      const step = width / columns.length;
      const bar = step > 5 ? step - 2 : Math.max(step, 1);
      const others = heights.map((share, column) => {
        const tall = 2 + (height - 5) * share(row);
        return Number.isFinite(tall) ? rectangle(column * step + 1, height - tall, bar, tall) : "";
      });
      const changed = changesOf(row).map(({ column }) =>
        rectangle(column * step + 1, 0, Math.max(bar, 3), height),
      );
      return { others: others.join(""), explanation: changed.join(""), opacity: 0.55 };
    },
    glance(row) {
      const changes = changesOf(row).slice(0, MOST_GLANCED);
      const parts = changes.map(({ column, old, now }) =>
        el("span.change", {}, `${columns[column].name} ${old} → `, el("strong", {}, now)),
      );
      const values = () =>
        columns.slice(0, MOST_GLANCED).map((each) => `${each.name} ${cellText(each, row)}`);
      return el(
        "p.glance",
        {},
        parts.length ? parts.flatMap((part) => [part, " "]) : values().join(", "),
      );
    },
    detail(row) {
      const changes = changesOf(row);
      const changed = new Set(changes.map(({ column }) => column));
      const titles = ["Column", "Before", "After"].map((title) =>
        el("th", { scope: "col" }, title),
      );
      const table = el(
        `table.row${changes.length ? "" : ".unchanged"}`,
        {},
        el("thead", {}, el("tr", {}, titles)),
        el(
          "tbody",
          {},
          changes.map(({ column, old, now }) => line(columns[column].name, old, now)),
          columns.map((each, at) =>
            changed.has(at) ? null : line(each.name, cellText(each, row)),
          ),
        ),
      );
      return [model.texts ? el("p.caption", { dir: "auto" }, model.textOf(row)) : null, table];
    },
    exported: [
      [
        "explanation",
        (row) =>
          changesOf(row)
            .map(({ column, old, now }) => `${columns[column].name} ${old} → ${now}`)
            .join("; "),
      ],
      ...(model.texts ? [["caption", (row) => model.textOf(row)]] : []),
      ...columns.map((column) => [column.name, (row) => cellValue(column, row)]),
    ],
  };
}
