// Motifs: what recurs in the regions that decisions on images rest on. They are the first features.

import { el } from "./dom.js";
import { rowOf } from "./payload.js";

const MOTIF_HEIGHT = 78;

/** `picture(bytes, alt)` describes an image. */
export function motifViews({ model, store }, picture) {
  const { pictures, examples, exampleStarts, boxes, kinds } = model.motifs;
  const [, height, width] = model.imageShape;
  const icon = (id) => picture(rowOf(pictures, id), `Mean of ${model.features[id]}: ${kinds[id]}`);
  const crops = (id) =>
    Array.from({ length: exampleStarts[id + 1] - exampleStarts[id] }, (_, at) =>
      picture(rowOf(examples, exampleStarts[id] + at), "An example"),
    );
  const motifsOf = (row) => model.featuresOf(row).filter((id) => id < kinds.length);

  return {
    /** In the Features panel, a motif has its mean picture and some examples under its name. */
    sample: {
      height: (id) => (id < kinds.length ? MOTIF_HEIGHT : null),
      draw: (id) => (id < kinds.length ? el("div.crops", {}, icon(id), crops(id)) : null),
    },
    /** Frames to lay over a row's picture. A box may pass the picture's edge. */
    frames: (row) =>
      motifsOf(row).map((id, at) => {
        const [top, left, bottom, right] = rowOf(boxes, row).subarray(4 * at);
        const shares = [top / height, 1 - right / width, 1 - bottom / height, left / width];
        const style = `inset:${shares.map((share) => `${100 * Math.max(share, 0)}%`).join(" ")}`;
        return el("i.frame", { style }, id + 1);
      }),
    listed: (row) =>
      motifsOf(row).map((id) => {
        const onclick = () => store.filter({ features: [id], shown: row });
        const name = el("span", {}, el("b", {}, model.features[id]), ` ${kinds[id]}`);
        const title = "Show the images that rest on it";
        return el(
          "button.motif",
          { type: "button", title, onclick },
          name,
          el("div.crops", {}, icon(id), crops(id)),
        );
      }),
    namesOf: (row) => motifsOf(row).map((id) => model.features[id]),
  };
}
