// How signals are shown: a trace for each channel, with the changed stretches marked.

import { extremes } from "./columns.js";
import { el, rectangle } from "./dom.js";
import { caption, swatch } from "./parts.js";
import { rowOf } from "./payload.js";

const [TRACE_WIDTH, TRACE_HEIGHT] = [600, 100];

export function signalsKind({ model }) {
  const [channels, steps] = model.signalShape;
  const channelOf = (values, row, channel) =>
    values.subarray((row * channels + channel) * steps, (row * channels + channel + 1) * steps);
  const stretchesOf = (row) => Array.from(rowOf(model.terms, row), (id) => model.stretches[id]);
  const namesOf = (row) => Array.from(rowOf(model.terms, row), (id) => model.features[id]);

  /** A line through the values that are not NaN. A long one keeps its peaks at each position. */
  function line(values, [low, high]) {
    const y = (value) =>
      (TRACE_HEIGHT * (0.95 - (0.9 * (value - low)) / (high - low || 1))).toFixed(1);
    const stride = Math.ceil(steps / TRACE_WIDTH);
    let [path, isDrawing] = ["", false];
    for (let at = 0; at < steps; at += stride) {
      const [least, most] = extremes(values.subarray(at, at + stride));
      const x = ((TRACE_WIDTH * (at + 0.5)) / steps).toFixed(1);
      if (least <= most) path += `${isDrawing ? "L" : "M"}${x} ${y(least)}V${y(most)}`;
      isDrawing = least <= most;
    }
    return path;
  }

  function trace(row, channel) {
    const before = channelOf(model.signals, row, channel);
    const delta = channelOf(model.deltas, row, channel);
    const isNear = (at) => delta[at - 1] || delta[at] || delta[at + 1];
    const after = before.map((value, at) => (isNear(at) ? value + delta[at] : Number.NaN));
    const range = extremes([...extremes(before), ...extremes(after)].filter(Number.isFinite));
    const scale = TRACE_WIDTH / steps;
    const shaded = stretchesOf(row)
      .filter(([first, last, only]) =>
        model.keeps ? (only ?? channel) === channel : delta.subarray(first, last + 1).some(Boolean),
      )
      .map(([first, last]) =>
        rectangle(first * scale, 0, (last + 1 - first) * scale, TRACE_HEIGHT),
      );
    const picture = el(
      "svg.trace",
      { viewBox: `0 0 ${TRACE_WIDTH} ${TRACE_HEIGHT}`, preserveAspectRatio: "none" },
      el("path.shaded", { d: shaded.join("") }),
      el("path.before", { d: line(before, range) }),
      el("path.after", { d: line(after, range) }),
    );
    return { picture, range };
  }

  function mostChanged(row) {
    const sizes = Array.from({ length: channels }, (_, channel) =>
      channelOf(model.deltas, row, channel).reduce((sum, value) => sum + Math.abs(value), 0),
    );
    return sizes.indexOf(Math.max(...sizes));
  }

  function figure(row, channel) {
    const { picture, range } = trace(row, channel);
    const values = range.map((end) => Number(end.toPrecision(3))).join(" to ");
    const title = el("figcaption", {}, el("span", {}, `Channel ${channel}`), values);
    return el("figure.channel", {}, title, picture);
  }

  return {
    noun: "signal",
    groupNoun: "explanation",
    featuresTitle: "Stretches",
    shapeTile: ["Signal", `${channels} × ${steps}`, "channels by steps"],
    cellSize: 12,
    legend: [
      [swatch("#d3f3e4"), model.keeps ? "kept" : "changed"],
      [swatch("#00875a"), "values afterwards"],
    ],
    glance: (row) => el("div.glance.film", {}, trace(row, mostChanged(row)).picture),
    detail: (row) => [
      caption(model, row),
      model.explained[row]
        ? el("p.caption", {}, `${model.keeps ? "Kept" : "Changed"}: ${namesOf(row).join("; ")}`)
        : null,
      Array.from({ length: channels }, (_, channel) => figure(row, channel)),
      el("p.axis", {}, el("span", {}, "step 0"), `step ${steps - 1}`),
    ],
    exported: [["explanation", (row) => namesOf(row).join("; ")]],
  };
}
