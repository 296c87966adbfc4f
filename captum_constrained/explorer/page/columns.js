// A column holds `numbers`, or `levels` of text with each row's code.

import { levelOf } from "./payload.js";

const COMPARISONS = {
  "<": (cell, value) => cell < value,
  "≤": (cell, value) => cell <= value,
  "=": (cell, value) => cell === value,
  "≠": (cell, value) => cell !== value,
  "≥": (cell, value) => cell >= value,
  ">": (cell, value) => cell > value,
  contains: (cell, value) => cell.includes(value),
};
export const MISSING = "is missing";
const DATE = /^\d{4}-\d\d-\d\d/;

/** Dates are text that is in order when it is in alphabetical order. */
export function operatorsFor({ numbers, levels }) {
  const ordered = ["<", "≤", "=", "≠", "≥", ">", MISSING];
  if (numbers) return ordered;
  const isDates = levels.length && levels.every((level) => DATE.test(level));
  return isDates ? [...ordered, "contains"] : ["=", "≠", "contains", MISSING];
}

/** A function that says whether a row's cell meets the rule. A missing cell meets no comparison. */
export function columnTest(column, { operator, value }) {
  const { numbers, levels, codes } = column;
  const compare = COMPARISONS[operator];
  if (operator === MISSING) return (row) => (numbers ? Number.isNaN(numbers[row]) : codes[row] < 0);
  if (numbers) {
    const number = numbers instanceof Float32Array ? Math.fround(value) : Number(value);
    return (row) => !Number.isNaN(numbers[row]) && compare(numbers[row], number);
  }
  column.lowerLevels ??= levels.map((level) => level.toLowerCase());
  // Case counts only if the value is spelled just as a cell is, since "a" and "A" may both be there.
  const isSpelled = operator !== "contains" && levels.includes(value);
  const [cells, wanted] = isSpelled ? [levels, value] : [column.lowerLevels, value.toLowerCase()];
  const fits = cells.map((cell) => compare(cell, wanted));
  return (row) => fits[codes[row]] === true;
}

/** A cell as a number or a string; null where it is missing. */
export function cellValue(column, row) {
  if (!column.numbers) return levelOf(column, row) ?? null;
  const value = column.numbers[row];
  if (Number.isNaN(value)) return null;
  if (column.numbers instanceof Float64Array) return value;
  const readings = [6, 7, 8, 9].map((digits) => Number(value.toPrecision(digits)));
  return readings.find((reading) => Math.fround(reading) === value);
}

export function cellText(column, row) {
  const value = cellValue(column, row) ?? "missing";
  const isLong = typeof value === "number" && !Number.isInteger(value) && Math.abs(value) < 1e6;
  return `${isLong ? Number(value.toPrecision(7)) : value}`;
}

/** The least and the greatest of some numbers. */
export function extremes(numbers) {
  let [low, high] = [Number.POSITIVE_INFINITY, Number.NEGATIVE_INFINITY];
  for (const value of numbers) {
    if (value < low) low = value;
    if (value > high) high = value;
  }
  return [low, high];
}
