// How rows of a table are shown.

import { cellText, cellValue, extremes } from "./columns.js";
import { el, formatCount, rectangle } from "./dom.js";
import { caption, lineHeader } from "./parts.js";

const MOST_GLANCED = 12;

/** A function from a row to where its value lies in the column's range, from 0 to 1. */
function levelIn({ numbers, levels, codes }) {
  if (!numbers) return (row) => (codes[row] < 0 ? Number.NaN : (codes[row] + 1) / levels.length);
  const [low, high] = extremes(numbers);
  return (row) => (numbers[row] - low) / (high - low || 1);
}

export function tableKind({ model, columnName }) {
  const { columns } = model;
  const heights = columns.map(levelIn);
  const rangeOf = (row, at) => model.ranges?.[row].find(([column]) => column === at);
  /** `range` is in words, and null for a change that has none. */
  const changesOf = (row) =>
    model.changes[row].map(([, column, old, now]) => ({
      column,
      old,
      now,
      range: rangeOf(row, column)?.[1] ?? null,
    }));

  function valueAfter(row, at) {
    if (!model.explained[row]) return null;
    const now = model.changes[row].find(([, column]) => column === at)?.[3];
    if (model.keeps) return now === undefined ? null : cellValue(columns[at], row);
    if (now === undefined) return cellValue(columns[at], row);
    return columns[at].numbers ? Number(now) : now;
  }

  /** A column with no range has its one value at both ends. An open end is empty. */
  const rangeEnds = ({ name }, at) =>
    ["low", "high"].map((end, side) => [
      `${end}:${name}`,
      (row) => (rangeOf(row, at) ? rangeOf(row, at)[2 + side] : valueAfter(row, at)),
    ]);

  const glanced = ({ name }, ...value) => [
    el("span.change.split", {}, columnName(name), el("span.way", {}, " ", value)),
    " ",
  ];

  function line(name, old, now, range) {
    const cells = [lineHeader(name), el("td", {}, old)];
    const otherwise = model.keeps ? "not needed" : old;
    if (now === undefined) return el("tr", {}, cells, el("td.same", {}, otherwise));
    return el(
      "tr.changed",
      {},
      cells,
      el("td", {}, el("strong", {}, now), range && el("div.range", {}, range)),
    );
  }

  return {
    noun: "row",
    groupNoun: "explanation",
    featuresTitle: "Features",
    featureLists: ["By direction", "Column totals"],
    shapeTile: [
      "Columns",
      formatCount(columns.length),
      `${new Set(model.totalOf).size} ever changed`,
    ],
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
      const changes = changesOf(row)
        .slice(0, MOST_GLANCED)
        .map(({ column, old, now, range }) =>
          glanced(columns[column], `${old} → `, el("strong", {}, range ?? now)),
        );
      const values = () =>
        columns.slice(0, MOST_GLANCED).map((column) => glanced(column, cellText(column, row)));
      return el("p.glance", {}, changes.length ? changes : values());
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
          changes.map(({ column, old, now, range }) => line(columns[column].name, old, now, range)),
          columns.map((each, at) =>
            changed.has(at) ? null : line(each.name, cellText(each, row)),
          ),
        ),
      );
      return [caption(model, row), table];
    },
    exported: [
      [
        "explanation",
        (row) =>
          changesOf(row)
            .map(
              ({ column, old, now, range }) => `${columns[column].name} ${old} → ${range ?? now}`,
            )
            .join("; "),
      ],
      ...columns.flatMap((column, at) => [
        [`before:${column.name}`, (row) => cellValue(column, row)],
        [`after:${column.name}`, (row) => valueAfter(row, at)],
        ...(model.ranges && column.numbers ? rangeEnds(column, at) : []),
      ]),
    ],
  };
}
