// The plots and the diagram.
import { svg } from "./elements.js";

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

// Each sample starts with its time. Each series is the place of its value in a sample, and a class for its colour.
export function plot(label, samples, series) {
  const [width, height, left, top, bottom] = [600, 170, 46, 8, 148];
  const highest = Math.max(4, ...samples.flatMap((sample) => series.map(([place]) => sample[place])));
  const magnitude = 10 ** Math.floor(Math.log10(highest));
  const most = [1, 2, 4, 6, 8, 10].map((step) => step * magnitude).find((round) => round >= highest);
  const last = samples.at(-1)?.[0] ?? Date.now();
  const first = Math.min(samples[0]?.[0] ?? last, last - 30_000);
  const x = (time) => left + ((time - first) / (last - first)) * (width - left);
  const y = (value) => bottom - (value / most) * (bottom - top);
  const grid = [0, most / 2, most].map((value) => [
    svg("line", { class: "grid", x1: left, x2: width, y1: y(value), y2: y(value) }),
    svg("text", { x: left - 8, y: y(value) + 4, "text-anchor": "end" }, compact.format(value)),
  ]);
  const times = [[first, "start"], [last, "end"]].map(([time, anchor]) =>
    svg("text", { x: x(time), y: height - 4, "text-anchor": anchor }, new Date(time).toLocaleTimeString("en-GB")));
  const lines = series.filter(() => samples.length).map(([place, colour]) => {
    const points = samples.map((sample) => `${x(sample[0])},${y(sample[place])}`).join(" ");
    const area = `${x(samples[0][0])},${bottom} ${points} ${x(last)},${bottom}`;
    return svg("g", { class: colour }, svg("polygon", { class: "area", points: area }), svg("polyline", { class: "series", points }));
  });
  return svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label }, grid, times, lines);
}

// Each column is a title, a class, and its nodes as [id, label]. Each edge joins two ids, from left to right.
export function diagram(columns, edges) {
  const [width, gap, height, step, longest] = [250, 70, 32, 44, 32];
  const places = new Map();
  const drawn = columns.map(([title, colour, nodes], column) => {
    const x = 1 + column * (width + gap);
    const boxes = nodes.map(([id, label], row) => {
      const y = 28 + row * step;
      places.set(id, [x, y + height / 2]);
      const shown = label.length > longest ? `…${label.slice(1 - longest)}` : label;
      return svg("g", { class: `node ${colour}` }, svg("title", {}, label),
        svg("rect", { x, y, width, height, rx: 7 }), svg("text", { x: x + 11, y: y + 21 }, shown));
    });
    return [svg("text", { x, y: 14 }, title), ...boxes];
  });
  const curves = edges.filter((ends) => ends.every((id) => places.has(id))).map((ends) => {
    const [[fromX, fromY], [toX, toY]] = ends.map((id) => places.get(id));
    return svg("path", { class: "edge", d: `M${fromX + width},${fromY} C${toX - gap / 2},${fromY} ${toX - gap / 2},${toY} ${toX},${toY}` });
  });
  const size = [columns.length * (width + gap) - gap + 2, 28 + step * Math.max(...columns.map((column) => column[2].length))];
  return svg("svg", { viewBox: `0 0 ${size.join(" ")}`, role: "img", "aria-label": "Contracts, services, queues and routes" }, curves, drawn);
}
