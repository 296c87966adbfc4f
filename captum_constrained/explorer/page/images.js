// How images are shown.

import { counted, el, find, percent, refill } from "./dom.js";
import { motifViews } from "./motifs.js";
import { caption, segment, swatch } from "./parts.js";
import { rowOf } from "./payload.js";
import { classChange } from "./story.js";

const PICTURE_TITLES = {
  original: "Original",
  lit: "Explanation",
  change: "Change",
  changed: "After",
};
const PNG_FIRST_BYTE = 0x89;

export function imagesKind(page) {
  const { model } = page;
  const [, height, width] = model.imageShape;
  const verb = model.keeps ? "kept" : "changed";
  const isTiny = Math.max(height, width) <= 64;

  function picture(bytes, alt) {
    let binary = "";
    for (const byte of bytes) binary += String.fromCharCode(byte);
    const src = `data:image/${bytes[0] === PNG_FIRST_BYTE ? "png" : "jpeg"};base64,${btoa(binary)}`;
    return el(`img${isTiny ? ".pixels" : ""}`, { src, alt, title: alt || null, draggable: false });
  }

  const motifs = motifViews(page, picture);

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

  /** One of a row's pictures as large as the window allows, with buttons for the others. */
  function enlarge(row, files, chosen) {
    const dialog = find("#viewer");
    const tab = ([, title], at) =>
      segment(title, null, at === chosen, () => enlarge(row, files, at));
    find("#viewer-title").textContent = `#${model.names[row]}: ${classChange(model, row)}`;
    refill(find("#viewer .segments"), files.map(tab));
    refill(find("#viewer .content"), [picture(...files[chosen])]);
    dialog.onkeydown = ({ key }) => {
      const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
      if (step) enlarge(row, files, (chosen + step + files.length) % files.length);
    };
    if (!dialog.open) dialog.showModal();
  }

  return {
    noun: "image",
    groupNoun: "group",
    featuresTitle: model.secondList ? "Features" : "Classes",
    featureLists: ["Motifs", "Classes"],
    sample: motifs.sample,
    shapeTile: [
      "Image size",
      `${width} × ${height}`,
      model.grey ? "pixels, grey" : "pixels, colour",
    ],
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
      const figures = files.map(([bytes, title], at) => {
        const onclick = () => enlarge(row, files, at);
        const attributes = { type: "button", "aria-label": `Enlarge: ${title}`, onclick };
        const button = el(
          "button",
          attributes,
          picture(bytes, title),
          at ? null : motifs.frames(row),
        );
        return el("figure", {}, button, el("figcaption", {}, title));
      });
      const depth = model.depths && el("p.caption", {}, `Slice ${model.depths[row]} of the volume`);
      return [caption(model, row), depth, el("div.pictures", {}, figures), motifs.listed(row)];
    },
    exported: [
      ["motifs", (row) => motifs.namesOf(row).join("; ")],
      ...(model.depths ? [["slice", (row) => model.depths[row]]] : []),
      [`${verb}_pixels`, (row) => model.changedPixels[row]],
    ],
  };
}
