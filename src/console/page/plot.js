// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/** Plots of a port's counters over time. */
import { colour, surface } from "./dom.js";

/**
 * @param {string} id a canvas
 * @param {Sample[]} samples
 * @param {[string, (sample: Sample) => number][]} series each has a colour's name
 * @param {string} unit
 * @param {number} least the lowest that the top of the scale may be
 */
export function plot(id, samples, series, unit, least) {
  const { pen, width, height } = surface(id);
  pen.fillStyle = colour("faint");
  if (samples.length < 2) {
    pen.fillText("Not enough samples yet", width / 2, height / 2);
    return;
  }
  const most = Math.max(least, ...series.flatMap(([, read]) => samples.map(read)));
  const x = d3.scaleTime([samples[0].time_ms, samples[samples.length - 1].time_ms], [62, width - 2]);
  const y = d3.scaleLinear([0, most], [height - 18, 7]).nice(2);
  const times = x.ticks(3).filter((/** @type {Date} */ time) => x(time) < width - 26);
  for (const time of times) pen.fillText(d3.timeFormat("%H:%M:%S")(time), x(time), height - 6);
  pen.textAlign = "right";
  for (const value of y.ticks(2).filter(Number.isInteger)) {
    pen.fillStyle = colour("faint");
    pen.fillText(value ? d3.format("~s")(value).replace(/[a-z]?$/i, " $&") + unit : "0", 56, y(value));
    pen.fillStyle = colour("line");
    pen.fillRect(62, Math.round(y(value)), width - 62, 1);
  }
  for (const [name, read] of series) {
    pen.beginPath();
    for (const sample of samples) pen.lineTo(x(sample.time_ms), y(read(sample)));
    pen.fillStyle = pen.strokeStyle = colour(name);
    pen.lineWidth = 1.5;
    pen.stroke();
    pen.lineTo(x.range()[1], y(0));
    pen.lineTo(x.range()[0], y(0));
    pen.globalAlpha = 0.12;
    pen.fill();
    pen.globalAlpha = 1;
  }
}
