// Draws the dataflow once, and then only changes its text and colours.
import { layout } from "./layout.js";
import { count, percent, plural, set, svg, write } from "./text.js";

// Plumbing is drawn as small pills.
const small = (stage) => !["operator", "input"].includes(stage.kind) || stage.name === "concat";
const size = (stage) => (small(stage) ? { w: 124, h: 20 } : { w: 196, h: 36 });

const ruler = new OffscreenCanvas(1, 1).getContext("2d");
ruler.font = "600 12px system-ui, sans-serif";

function clip(text, width) {
  if (ruler.measureText(text).width <= width) return text;
  const letters = [...text.slice(0, 80)];
  while (letters.length && ruler.measureText(letters.join("") + "…").width > width) letters.pop();
  return letters.join("") + "…";
}

export class Graph {
  constructor(root, viewport, select) {
    Object.assign(this, { root, viewport, select });
    new ResizeObserver(() => this.plan && !this.zoomed && this.scaleToStart()).observe(viewport);
  }

  update(view) {
    const shape = JSON.stringify([view.stages.map((s) => s.id), view.edges.map((e) => [e.from, e.to])]);
    if (shape !== this.shape) {
      this.shape = shape;
      this.build(view);
      this.scaleToStart();
      if (view.selected >= 0) this.reveal(view.selected);
    }
    view.stages.forEach((stage, i) => this.stages[i](stage, i === view.selected));
    view.edges.forEach((edge, i) => this.edges[i](edge));
    view.loops.forEach((loop, i) => this.loops[i](loop));
  }

  build(view) {
    const plan = (this.plan = layout(view, size));
    this.root.replaceChildren();
    set(this.root, { viewBox: `0 0 ${plan.w} ${plan.h}` });
    this.loops = view.loops.map((loop, i) => this.addLoop(loop, plan.boxes[i]));
    this.edges = view.edges.map((edge, i) => this.addEdge(edge, plan.routes[i], view.stages));
    this.stages = view.stages.map((stage, i) => this.addStage(stage, plan.nodes[i], i));
  }

  addLoop(loop, { x, y, w, h }) {
    const rounds = svg("text", { x: x + 10, y: y + 32 });
    const name = svg("text", { x: x + 10, y: y + 18, class: "name" }, clip(loop.name, 100), svg("title", {}, loop.name));
    this.root.append(svg("g", { class: "loop" }, svg("rect", { x, y, width: w, height: h, rx: 10 }), name, rounds));
    return ({ iterations }) => write(rounds, iterations ? plural(iterations, "round") : "");
  }

  addEdge({ from, partition }, { path, arrow }, stages) {
    const wire = svg("path", { class: "wire", d: path }), title = svg("title");
    const group = svg("g", {}, wire, svg("path", { class: "arrow", d: arrow }), title);
    const kind = stages[from].kind === "feedback" ? "back" : partition === "pipeline" ? "" : "moves";
    this.root.append(group);
    return ({ rate }) => {
      set(group, { class: `edge ${kind} ${rate ? "" : "quiet"}` });
      set(wire, { "stroke-width": (1 + Math.min(2, Math.log10(1 + rate) / 4)).toFixed(1) });
      write(title, `${partition}: ${count(rate)} records a second`);
    };
  }

  addStage(stage, { x, y, w, h }, index) {
    const pill = small(stage), rx = pill ? h / 2 : 5, end = { x: w - 8, "text-anchor": "end", class: "dim" };
    const load = svg("rect", { class: "load", height: h, rx }), title = svg("title");
    const name = svg("text", { class: "name", x: 8, y: 14 }), rate = svg("text", pill ? { ...end, y: 14 } : { x: 8, y: 29, class: "dim" });
    const frontier = svg("text", { ...end, y: 14 }), busy = svg("text", { ...end, y: 29 });
    const mark = svg("text", { class: "mark", x: w, y: -3, "text-anchor": "end" });
    const group = svg("g", { transform: `translate(${x} ${y})`, tabindex: 0, role: "button" },
      svg("rect", { class: "box", width: w, height: h, rx }), load, name, rate, mark, title, ...(pill ? [] : [frontier, busy]));
    group.onclick = () => this.select(index);
    group.onkeydown = (event) => event.key === "Enter" && this.select(index);
    this.root.append(group);
    let room;
    return (s, selected) => {
      const flags = { small: pill, selected, skewed: s.skewed, bottleneck: s.bottleneck };
      set(group, { class: ["stage", s.kind, ...Object.keys(flags).filter((flag) => flags[flag])].join(" ") });
      set(load, { width: s.busy < 0.02 ? 0 : Math.round(w * s.busy) });
      const left = pill ? 66 : Math.round(w - 30 - 6.5 * s.frontier.length);
      if (left !== room) write(name, clip(s.name, (room = left)));
      write(rate, pill || !s.in ? `${count(s.out)}/s` : `${count(s.in)} → ${count(s.out)}/s`);
      write(frontier, s.frontier === "done" ? "done" : "@" + s.frontier);
      write(busy, percent(s.busy) + " busy");
      write(mark, [s.bottleneck && "bottleneck", s.skewed && "skewed"].filter(Boolean).join(", "));
      write(title, `${s.id} (${s.site}), frontier ${s.frontier}`);
    };
  }

  // scaleToStart shows the whole graph if it stays legible, and else its width, or part.
  scaleToStart() {
    const { width, height } = this.ratios();
    this.scaleTo(Math.min(1.15, width, height) >= 0.75 ? Math.min(1.15, width, height) : Math.min(1, Math.max(0.62, width)));
  }

  ratios() {
    return { width: (this.viewport.offsetWidth - 18) / this.plan.w, height: (this.viewport.offsetHeight - 4) / this.plan.h };
  }

  fit() {
    const { width, height } = this.ratios();
    this.zoom(Math.min(width, height) / this.scale);
  }

  zoom(factor) {
    const v = this.viewport, before = this.scale;
    const x = (v.scrollLeft + v.clientWidth / 2) / before, y = (v.scrollTop + v.clientHeight / 2) / before;
    this.zoomed = true;
    this.scaleTo(Math.min(3, Math.max(0.01, before * factor)));
    this.centreOn(x, y);
  }

  scaleTo(scale) {
    this.scale = scale;
    set(this.root, { width: Math.floor(this.plan.w * scale), height: Math.floor(this.plan.h * scale) });
  }

  centreOn(x, y) {
    const v = this.viewport;
    v.scrollTo(x * this.scale - v.clientWidth / 2, y * this.scale - v.clientHeight / 2);
  }

  reveal(stage) {
    const { x, y, w, h } = this.plan.nodes[stage];
    if (this.scale < 0.6) this.scaleTo(1);
    this.centreOn(x + w / 2, y + h / 2);
  }
}
