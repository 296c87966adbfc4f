// A grid of instances: coloured squares, or thumbnails.

import { el, rectangle } from "./dom.js";

export const CELL_GAP = 2;

/** `rows` in lines of `across`, with its corner at `left` and `top`. Those `picked` are outlined. */
export function cellGrid(page, rows, { across, left, top, picked, footer }) {
  const { kind } = page;
  const pitch = kind.cellSize + CELL_GAP;
  const outlines = [...new Set(picked)]
    .map((row) => rows.indexOf(row))
    .filter((index) => index >= 0)
    .map((index) => {
      const [x, y] = [index % across, Math.floor(index / across)];
      return el("i.outline", { style: `left:${x * pitch}px;top:${y * pitch}px` });
    });
  /** The row under the pointer, if there is one. */
  function rowAt({ clientX, clientY }) {
    const box = this.getBoundingClientRect();
    const [x, y] = [clientX - box.left, clientY - box.top].map((at) => Math.floor(at / pitch));
    return x < across ? rows[y * across + x] : undefined;
  }
  return el(
    "div.cells",
    { style: `left:${left}px;top:${top}px;width:${across * pitch}px`, "aria-hidden": true, rowAt },
    kind.thumbnail ? rows.map((row) => thumbnailCell(page, row)) : squares(page, rows, across),
    footer,
    outlines,
  );
}

function thumbnailCell({ model, palette, kind }, row) {
  const style = `background:${palette.ofRow(row)}`;
  return el(`i.cell${model.wrong[row] ? ".wrong" : ""}`, { style }, kind.thumbnail(row));
}

/** A path for each shade, and one for the crosses, which fills with the page's pattern. */
function squares({ model, palette, kind }, rows, across) {
  const [size, pitch] = [kind.cellSize, kind.cellSize + CELL_GAP];
  const side = size - 2;
  const softSquare = `h${side}v1h1v${side}h-1v1h-${side}v-1h-1v-${side}h1z`;
  const shades = new Map();
  let wrong = 0;
  rows.forEach((row, index) => {
    const shade = palette.ofRow(row);
    const start = `M${(index % across) * pitch + 1} ${Math.floor(index / across) * pitch}`;
    shades.set(shade, (shades.get(shade) ?? "") + start + softSquare);
    wrong += model.wrong[row];
  });
  // Wrong rows come first, so they fill some lines and the start of the next.
  const [width, full] = [Math.min(rows.length, across) * pitch, Math.floor(wrong / across) * pitch];
  const crossed =
    rectangle(0, 0, width, full) + rectangle(0, full, (wrong % across) * pitch, pitch);
  return el(
    "svg",
    { width, height: Math.ceil(rows.length / across) * pitch },
    Array.from(shades, ([fill, d]) => el("path", { fill, d })),
    wrong ? el("path", { fill: "url(#crosses)", d: crossed }) : null,
  );
}
