// Breaking an explanation's features into lines without laying them out, so that a virtual list
// can know every item's height.

const [CHIP_MARGINS, WIDEST_CHIP, MOST_LINES] = [19, 240, 4];

export function chipLiner(model) {
  const pen = document.createElement("canvas").getContext("2d");
  pen.font = `500 12.5px ${getComputedStyle(document.body).fontFamily}`;
  const [characterWidths, widths] = [new Map(), new Float32Array(model.features.length)];

  function widthOf(id) {
    if (widths[id]) return widths[id];
    let width = CHIP_MARGINS;
    for (const character of model.features[id]) {
      if (!characterWidths.has(character)) {
        characterWidths.set(character, pen.measureText(character).width);
      }
      width += characterWidths.get(character);
      if (width > WIDEST_CHIP) break;
    }
    widths[id] = width;
    return width;
  }

  /** The features as lines of at most `room` pixels. Those past the last line are left off. */
  return (terms, room) => {
    const lines = [[]];
    let used = 0;
    for (const id of terms) {
      if (used > 0 && used + widthOf(id) > room) {
        if (lines.length === MOST_LINES) break;
        lines.push([]);
        used = 0;
      }
      lines.at(-1).push(id);
      used += widthOf(id);
    }
    return lines;
  };
}
