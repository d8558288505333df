// Plots a few fields of the points over time. Pointing at it reads off their values.
import { html, seconds, set, svg, write } from "./text.js";

const TOP = 7, BOTTOM = 54, LEFT = 52, SHORTEST = 20e3, LONGEST = 300e3;

// ceiling returns a round figure, in the unit that base leads to, at or above value.
function ceiling(value, base) {
  if (value <= 0) return 1;
  const unit = base ** Math.floor(Math.log(value) / Math.log(base)), ten = unit * 10 ** Math.floor(Math.log10(value / unit));
  return ten * ([1, 2, 3, 4, 6, 8].find((step) => step * ten >= value) ?? 10);
}

export class Chart {
  // series maps each field of a point to its label.
  constructor(card, title, series, format, base = 1000) {
    Object.assign(this, { fields: Object.keys(series), format, base, points: [] });
    this.values = this.fields.map((_, i) => html("b", { class: `series${i}` }));
    this.plot = svg("svg", { role: "img", "aria-label": title });
    const legend = Object.values(series).map((label, i) => html("span", { class: "dim" }, this.values[i], " " + label));
    card.append(html("div", { class: "bar" }, html("h2", {}, title), ...legend), this.plot);
    const point = (x) => {
      this.pointer = x;
      this.update(this.points);
    };
    this.plot.onpointermove = (event) => point(event.clientX - this.plot.getBoundingClientRect().left);
    this.plot.onpointerleave = () => point(undefined);
  }

  update(all) {
    if (!all.length) return;
    const now = all.at(-1).time, points = (this.points = all.filter((p) => now - p.time <= LONGEST));
    const span = Math.max(SHORTEST, now - points[0].time), right = this.plot.clientWidth - 2;
    const most = ceiling(Math.max(...points.flatMap((p) => this.fields.map((field) => p[field] ?? 0))), this.base);
    const x = (p) => right - ((right - LEFT) * (now - p.time)) / span, y = (value) => BOTTOM - ((BOTTOM - TOP) * value) / most;
    const label = (x, y, anchor, text) => svg("text", { x, y, "text-anchor": anchor, class: "dim" }, text);
    const distance = (p) => Math.abs(x(p) - (this.pointer ?? right));
    const read = points.reduce((best, p) => (distance(p) < distance(best) ? p : best));
    const cursor = svg("path", { class: "cursor" });
    if (this.pointer !== undefined) set(cursor, { d: `M${x(read)},${TOP}V${BOTTOM}` });
    const traces = this.fields.map((field, i) => {
      write(this.values[i], read[field] === null ? "–" : this.format(read[field]));
      const step = (p, j) => `${points[j - 1]?.[field] == null ? "M" : "L"}${x(p).toFixed(1)},${y(p[field]).toFixed(1)}h0`;
      return svg("path", { class: `trace series${i}`, d: points.map((p, j) => (p[field] === null ? "" : step(p, j))).join("") });
    });
    this.plot.replaceChildren(
      svg("path", { class: "grid", d: [0, most / 2, most].map((value) => `M${LEFT},${y(value)}H${right}`).join("") }),
      label(LEFT - 5, TOP + 4, "end", this.format(most)), label(LEFT - 5, BOTTOM + 2, "end", "0"),
      label(LEFT, BOTTOM + 12, "start", seconds(span / 1000) + " ago"), label(right, BOTTOM + 12, "end", "now"),
      cursor, ...traces.reverse());
  }
}
