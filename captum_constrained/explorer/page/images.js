// How images are shown.

import { counted, el, percent } from "./dom.js";
import { swatch } from "./parts.js";
import { rowOf } from "./payload.js";

const PICTURE_TITLES = {
  original: "Original",
  lit: "Explanation",
  change: "Change",
  changed: "After",
};
const PNG_FIRST_BYTE = 0x89;

export function imagesKind(model) {
  const [, height, width] = model.imageShape;
  const verb = model.keeps ? "kept" : "changed";
  const isTiny = Math.max(height, width) <= 64;

  function picture(bytes, alt) {
    let binary = "";
    for (const byte of bytes) binary += String.fromCharCode(byte);
    const src = `data:image/${bytes[0] === PNG_FIRST_BYTE ? "png" : "jpeg"};base64,${btoa(binary)}`;
    return el(`img${isTiny ? ".pixels" : ""}`, { src, alt, title: alt || null, draggable: false });
  }

  /** An unexplained image has only its original. */
  const filesOf = (row) =>
    Object.entries(PICTURE_TITLES)
      .map(([name, title]) => [rowOf(model.pictures[name], row), title])
      .filter(([bytes]) => bytes.length);
  const meanOf = (row) => rowOf(model.means, model.meanOfRow[row]);

  function extent(row) {
    const pixels = model.changedPixels[row];
    const text = `${percent(pixels, height * width)} of pixels`;
    return pixels ? el("span", { title: `${counted(pixels, "pixel")} ${verb}` }, text) : null;
  }

  return {
    noun: "image",
    groupNoun: "group",
    featuresTitle: "Classes",
    featureCount: model.imageShape.reduce((a, b) => a * b),
    cellSize: 54,
    legend:
      model.grey && !model.keeps
        ? [
            [swatch("#0094e7"), "made lighter"],
            [swatch("#ff7a00"), "made darker"],
          ]
        : [[swatch("#f0e442"), model.keeps ? "lit regions are kept" : "lit regions changed most"]],
    thumbnail(row) {
      const [original, lit] = filesOf(row);
      return picture((lit ?? original)[0], "");
    },
    emblem: (row) =>
      el(
        "figure.emblem",
        {},
        picture(
          meanOf(row),
          model.keeps ? "Where the group's kept regions lie" : "The group's mean change",
        ),
      ),
    glance: (row) =>
      el(
        "div.glance.film",
        {},
        filesOf(row).map(([bytes, title]) => picture(bytes, title)),
        extent(row),
      ),
    detail(row) {
      const files = filesOf(row);
      if (model.explained[row]) files.push([meanOf(row), "Group's mean"]);
      const figures = files.map(([bytes, title]) =>
        el("figure", {}, picture(bytes, title), el("figcaption", {}, title)),
      );
      return [
        model.texts ? el("p.caption", { dir: "auto" }, model.textOf(row)) : null,
        el("div.pictures", {}, figures),
      ];
    },
    exported: [
      [`${verb}_pixels`, (row) => model.changedPixels[row]],
      ...(model.texts ? [["caption", (row) => model.textOf(row)]] : []),
    ],
  };
}
