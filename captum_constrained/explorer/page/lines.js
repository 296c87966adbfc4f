// Breaking text into lines without laying it out, so that a virtual list can know every item's
// height.

/** A function from a text to its width, which stops counting once it is past `widest`. */
export function textMeasure(font, widest = Number.POSITIVE_INFINITY) {
  const pen = document.createElement("canvas").getContext("2d");
  pen.font = `${font} ${getComputedStyle(document.body).fontFamily}`;
  const characterWidths = new Map();
  return (text) => {
    let width = 0;
    for (const character of text) {
      if (!characterWidths.has(character)) {
        characterWidths.set(character, pen.measureText(character).width);
      }
      width += characterWidths.get(character);
      if (width > widest) break;
    }
    return width;
  };
}

/** The items as lines of at most `room` pixels. Those past the `most`th line are left off. */
export function intoLines(items, widthOf, room, most) {
  const lines = [[]];
  let used = 0;
  for (const item of items) {
    const width = widthOf(item);
    if (used > 0 && used + width > room) {
      if (lines.length === most) break;
      lines.push([]);
      used = 0;
    }
    lines.at(-1).push(item);
    used += width;
  }
  return lines;
}
