// Colours, from Okabe and Ito's and Paul Tol's sets, which colour-blind readers can tell apart.

const [BLUE, VERMILION, GREY] = ["#0072b2", "#d55e00", "#7b8494"];
const CLASS_COLOURS = [
  ...[BLUE, VERMILION, "#cc79a7", "#e69f00", "#332288"],
  ...["#56b4e9", "#882255", "#999933", "#663333", "#aa4499"],
];
const [PALEST, SHADES] = [0.3, 12];

// Kept for the explanation's features. They are also drawn taller or bolder than the rest.
export const GREEN = "#00875a";

/** `share` of the first colour in the second. */
export function blend(colour, share, base = "#ffffff") {
  const channel = (hex, at) => Number.parseInt(hex.slice(at, at + 2), 16);
  const mixed = [1, 3, 5].map(
    (at) => share * channel(colour, at) + (1 - share) * channel(base, at),
  );
  return `rgb(${mixed.map(Math.round).join(" ")})`;
}

export class Palette {
  constructor(model) {
    this.model = model;
    this.shades = {};
    const counts = model.totals.predicted;
    const commonest = [...counts.keys()].sort((a, b) => counts[b] - counts[a]);
    /** The classes that have a colour of their own. */
    this.coloured = commonest.slice(0, CLASS_COLOURS.length).sort((a, b) => a - b);
    if (model.binary) this.coloured.reverse();
  }

  ofClass(label) {
    return CLASS_COLOURS[this.coloured.indexOf(label)] ?? GREY;
  }

  /** A row's predicted class, darker the surer the model is. */
  ofRow(row) {
    const { predicted, sureness } = this.model;
    const step = Math.round(sureness[row] * SHADES);
    const key = predicted[row] * (SHADES + 1) + step;
    this.shades[key] ??= blend(
      this.ofClass(predicted[row]),
      PALEST + ((1 - PALEST) * step) / SHADES,
    );
    return this.shades[key];
  }

  /** For two classes a colour between theirs; for more, a pie of the predictions. */
  ofFeature({ byClass, count }) {
    if (this.model.binary) {
      const lean = (2 * (byClass[1] ?? 0)) / count - 1;
      return blend(lean > 0 ? BLUE : VERMILION, Math.abs(lean), "#dcdfe4");
    }
    let end = 0;
    const slices = Object.entries(byClass).map(([label, rows]) => {
      end += rows / count;
      return `${this.ofClass(Number(label))} 0 ${end}turn`;
    });
    return `conic-gradient(${slices.join()})`;
  }
}
