// Polls the server and fills the page in.
import { Chart } from "./chart.js";
import { Graph } from "./graph.js";
import { bytes, count, html, percent, plural, seconds, write } from "./text.js";

const POLL_MS = 1000, PATIENCE_MS = 10e3, MOST_ROWS = 300;
const $ = (id) => document.getElementById(id);
const blank = (value, format) => (value ? format(value) : "");

const graph = new Graph($("graph"), $("viewport"), select);
const charts = [
  new Chart($("throughput"), "Throughput", { input: "input records/s" }, count),
  new Chart($("work"), "Work", { processed: "records/s in all stages" }, count),
  new Chart($("latency"), "Epoch latency", { median: "median", tail: "p99" }, seconds),
  new Chart($("memory"), "Memory", { memory: "processes", state: "state" }, bytes, 1024),
];
const columns = [
  ["Stage", "id"], ["Built at", "site"], ["Busy", "busy", percent], ["In/s", "in", count], ["Out/s", "out", count],
  ["Records", "total", count], ["Queued", "queued", (n) => blank(n, count)], ["State", "state", (n) => blank(n, bytes)],
  ["Skew", "skew", (n) => n.toFixed(1) + "×"], ["Frontier", "frontier"],
];
let view, selected = -1, order = "busy", paused = false, timer, turn = 0;

function select(stage) {
  selected = stage;
  poll();
}

function show(stage) {
  select(stage);
  graph.reveal(stage);
  $("flow").scrollIntoView({ block: "nearest" });
}

// shaded fills a share of an element's background.
function shaded(node, share) {
  node.classList.add("share");
  node.style.setProperty("--share", percent(share));
  return node;
}

function setState(state, sentence) {
  document.body.dataset.state = state;
  $("state").className = "tag " + state;
  write($("state"), state);
  write($("sentence"), sentence);
  $("sentence").title = sentence;
}

function drawHeader() {
  document.title = `${view.title} · Gyre`;
  write($("title"), view.title);
  write($("facts"), [
    `${plural(view.workers.length, "worker")} in ${plural(view.processes.length, "process", "processes")}`,
    plural(view.stages.length, "stage"), `${count(view.epochs)} epochs/s`, `up ${seconds(view.uptime)}`,
    view.checkpoint !== null && `checkpoint ${seconds(view.checkpoint)} ago`,
  ].filter(Boolean).join(" · "));
  setState(view.state, view.sentence);
  $("notes").replaceChildren(...view.notes.map(({ kind, stage, text }) => {
    const words = stage < 0 ? text : Object.assign(html("button", { class: "link" }, text), { onclick: () => show(stage) });
    return html("li", {}, html("span", { class: "tag " + kind }, kind), words);
  }));
}

function drawDetail() {
  const stage = view.stages[view.selected];
  $("detail").hidden = !stage;
  if (!stage) return;
  const partitions = new Set(view.edges.filter((edge) => edge.to === view.selected).map((edge) => edge.partition));
  write($("selected"), stage.id);
  write($("about"), [stage.site, ...partitions, `frontier ${stage.frontier}`].join(" · "));
  const cell = (text) => html("td", {}, text);
  $("vertices").replaceChildren(...view.vertices.map((v, worker) => html("tr", {},
    cell(worker), shaded(cell(count(v.in)), v.in / (stage.in || 1)), cell(count(v.out)), shaded(cell(percent(v.busy)), v.busy),
    cell(v.queued ? `${count(v.queued)}, ${bytes(v.queuedBytes)}` : ""), cell(blank(v.state, bytes)))));
}

function drawWorkers() {
  const cells = view.processes.map(() => []);
  view.workers.forEach(({ process, busy, stuck }, i) => {
    const attributes = stuck < 0 ? {} : { class: "stuck", title: `in a callback of ${view.stages[stuck].id}` };
    cells[process].push(shaded(html("span", attributes, `${i}: ${percent(busy)}`), busy));
  });
  $("processes").replaceChildren(...view.processes.flatMap((p, i) => {
    const network = view.processes.length > 1 ? ` · sends ${bytes(p.sent)}/s, ${percent(p.progress / (p.sent || 1))} progress` : "";
    return [html("p", { class: "dim" }, `Process ${i} · ${p.stale ? "no answer" : bytes(p.memory) + network}`), html("div", { class: "cells" }, ...cells[i])];
  }));
}

function drawElastic() {
  $("elastic").hidden = !view.elastic;
  if (!view.elastic) return;
  write($("status"), view.elastic.status);
  $("decisions").replaceChildren(...(view.elastic.decisions ?? []).map(({ time, text }) =>
    html("li", {}, html("span", { class: "dim" }, new Date(time).toLocaleTimeString() + " "), text)));
}

function drawStages() {
  const wanted = $("filter").value.toLowerCase(), collator = new Intl.Collator(undefined, { numeric: true });
  // Whole percents keep rows from changing places on noise.
  const key = (i) => (order === "busy" ? Math.round(100 * view.stages[i].busy) : view.stages[i][order]);
  const matches = [...view.stages.keys()].filter((i) => `${view.stages[i].id} ${view.stages[i].site}`.toLowerCase().includes(wanted));
  matches.sort((a, b) => (typeof key(a) === "string" ? collator.compare(key(a), key(b)) : key(b) - key(a)));
  const shown = matches.slice(0, MOST_ROWS);
  write($("shown"), shown.length < view.stages.length ? `${shown.length} of ${view.stages.length}` : "");
  $("stages").replaceChildren(...shown.map((i) => {
    const stage = view.stages[i], cells = columns.map(([, field, format = String]) => html("td", {}, format(stage[field])));
    cells[0].title = stage.id;
    if (stage.skewed) cells[0].prepend(html("span", { class: "tag skew" }, "skew"));
    if (stage.bottleneck) cells[0].prepend(html("span", { class: "tag bottleneck" }, "bottleneck"));
    shaded(cells[2], stage.busy);
    return Object.assign(html("tr", { class: i === view.selected ? "selected" : "" }, ...cells), { onclick: () => show(i) });
  }));
  columns.forEach(([, field, format], i) => {
    $("columns").children[i].ariaSort = field !== order ? null : format ? "descending" : "ascending";
  });
}

async function poll() {
  const mine = ++turn;
  clearTimeout(timer);
  const next = await fetch(`view.json?stage=${selected}`, { signal: AbortSignal.timeout(PATIENCE_MS) })
    .then((response) => response.json()).catch(() => undefined);
  if (mine !== turn) return;
  if (!paused && !document.hidden) timer = setTimeout(poll, POLL_MS);
  if (!next) {
    setState("unreachable", "The program does not answer; it may have ended. These are its last figures.");
    return;
  }
  view = next;
  for (const list of ["stages", "edges", "loops", "notes", "vertices", "workers", "processes"]) view[list] ??= [];
  drawHeader();
  drawDetail();
  drawWorkers();
  drawElastic();
  drawStages();
  graph.update(view);
  for (const chart of charts) chart.update(view.points);
}

$("columns").append(...columns.map(([label, field]) => html("th", {}, Object.assign(html("button", { class: "link" }, label), {
  onclick() {
    order = field;
    if (view) drawStages();
  },
}))));
$("filter").oninput = () => view && drawStages();
$("in").onclick = () => view && graph.zoom(1.25);
$("out").onclick = () => view && graph.zoom(0.8);
$("fit").onclick = () => view && graph.fit();
$("pause").onclick = () => {
  $("pause").ariaPressed = paused = !paused;
  if (paused) clearTimeout(timer);
  else poll();
};
document.onvisibilitychange = () => !document.hidden && !paused && poll();
poll();
