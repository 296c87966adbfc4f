// A grid of instances: coloured squares on a canvas, or thumbnails.

import { drawing, el } from "./dom.js";

export const CELL_GAP = 2;

/** `rows` in lines of `across`. `isPicked(row)` says which to outline. */
export function cellGrid(page, rows, across, isPicked) {
  const { kind } = page;
  const pitch = kind.cellSize + CELL_GAP;
  const placeOf = (index) => [(index % across) * pitch, Math.floor(index / across) * pitch];
  const outlines = [];
  rows.forEach((row, index) => {
    if (!isPicked(row)) return;
    const [left, top] = placeOf(index);
    outlines.push(el("i.outline", { style: `left:${left}px;top:${top}px` }));
  });
  const grid = el(
    "div.cells",
    { style: `width:${across * pitch}px`, "aria-hidden": true },
    kind.thumbnail
      ? rows.map((row) => thumbnailCell(page, row))
      : squares(page, rows, across, placeOf),
    outlines,
  );
  /** The row under the pointer, if there is one. */
  grid.rowAt = ({ clientX, clientY }) => {
    const { left, top } = grid.getBoundingClientRect();
    const [column, line] = [clientX - left, clientY - top].map((at) => Math.floor(at / pitch));
    return column < across ? rows[line * across + column] : undefined;
  };
  return grid;
}

function thumbnailCell({ model, palette, kind }, row) {
  const style = `background:${palette.ofRow(row)}`;
  return el(`i.cell${model.wrong[row] ? ".wrong" : ""}`, { style }, kind.thumbnail(row));
}

function squares({ model, palette, kind }, rows, across, placeOf) {
  const [size, pitch] = [kind.cellSize, kind.cellSize + CELL_GAP];
  const pen = drawing(
    Math.min(rows.length, across) * pitch,
    Math.ceil(rows.length / across) * pitch,
  );
  const crosses = new Path2D();
  rows.forEach((row, index) => {
    const [x, y] = placeOf(index);
    pen.fillStyle = palette.ofRow(row);
    // Two rectangles give soft corners far more quickly than a rounded one.
    pen.fillRect(x + 1, y, size - 2, size);
    pen.fillRect(x, y + 1, size, size - 2);
    if (!model.wrong[row]) return;
    for (const [from, to] of [
      [3, size - 3],
      [size - 3, 3],
    ]) {
      crosses.moveTo(x + from, y + 3);
      crosses.lineTo(x + to, y + size - 3);
    }
  });
  for (const style of [
    { strokeStyle: "#ffffffb0", lineWidth: 3.2 },
    { strokeStyle: "#111111", lineWidth: 1.5 },
  ]) {
    Object.assign(pen, style).stroke(crosses);
  }
  return pen.canvas;
}
