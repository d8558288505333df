// Lays a dataflow out in layers, top to bottom. A loop is laid out first and is then
// one box to its parent, with its ingresses on its top edge and its egresses on its
// bottom edge. Since streams cross nowhere else, every connector lies in one scope.

const GAP_X = 22, GAP_Y = 16, PAD = 14, LANE = 12, LABEL = 104, SWEEPS = 8;

// layout returns the size of the drawing, a box for each stage and loop, and each
// edge's path and arrow. size gives a stage's {w, h}.
export function layout({ stages, edges, loops }, size) {
  const scopes = new Map([-1, ...loops.keys()].map((i) => [i, { units: [], links: [] }]));
  const nodes = stages.map((stage, i) => ({ ...size(stage), stage: i, kind: stage.kind }));
  const boxes = loops.map((_, i) => ({ loop: i }));
  const listed = new Set();
  stages.forEach((stage, i) => {
    scopes.get(stage.loop).units.push(nodes[i]);
    for (let l = stage.loop; l >= 0 && !listed.has(l); l = loops[l].parent) {
      listed.add(l);
      scopes.get(loops[l].parent).units.push(boxes[l]);
    }
  });
  edges.forEach(({ from, to }, edge) => {
    const a = stages[from], b = stages[to], leaves = a.kind === "egress";
    scopes.get(leaves ? loops[a.loop].parent : a.loop).links.push({
      edge, source: nodes[from], target: nodes[to], back: a.kind === "feedback",
      from: leaves ? boxes[a.loop] : nodes[from], to: b.kind === "ingress" ? boxes[b.loop] : nodes[to],
    });
  });
  for (let l = loops.length - 1; l >= 0; l--) Object.assign(boxes[l], arrange(scopes.get(l), true));
  const whole = arrange(scopes.get(-1), false), routes = [];
  const settle = (scope, x, y) => {
    for (const unit of scope.units) {
      unit.x += x;
      unit.y += y;
      if (unit.loop !== undefined) settle(scopes.get(unit.loop), unit.x, unit.y);
    }
    for (const link of scope.links) routes[link.edge] = (link.back ? routeBack : route)(link, scope.layers, x, y);
  };
  settle(scopes.get(-1), 0, 0);
  return { ...whole, nodes, boxes, routes };
}

// arrange places a scope's units relative to its corner, and returns its size.
function arrange(scope, inLoop) {
  const forward = scope.links.filter((link) => !link.back), back = scope.links.filter((link) => link.back);
  const layers = (scope.layers = stratify(scope.units, forward));
  connect(layers, forward);
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    const down = sweep % 2 === 0;
    for (const layer of down ? layers : layers.toReversed()) align(layer.units, down ? "ups" : "downs", sweep < SWEEPS - 3);
  }
  for (const layer of layers) align(layer.units, "ups", false);

  let left = Infinity, right = -Infinity, y = PAD, first = Infinity;
  for (const unit of layers.flatMap((layer) => layer.units)) {
    left = Math.min(left, unit.x);
    right = Math.max(right, unit.x + unit.w);
  }
  if (left > right) return { w: 2 * PAD, h: 2 * PAD };
  // A loop's name goes in its top left corner, beside the first two layers.
  for (const unit of layers.slice(0, 2).flatMap((layer) => layer.units)) first = Math.min(first, unit.x);
  if (inLoop) left = Math.min(left, first - LABEL);
  layers.forEach((layer, i) => {
    const h = layer.units.reduce((most, unit) => Math.max(most, unit.h), 0);
    if (i === 0 && layer.units[0].kind === "ingress") y = -h / 2;
    // A loop's ingresses and egresses stick out of its box.
    const margin = layer.units.some((unit) => unit.loop !== undefined) ? 10 : 0;
    let slant = 0;
    for (const unit of layer.units) {
      unit.x += PAD - left;
      unit.y = y + margin + (h - unit.h) / 2;
    }
    for (const unit of layer.units) {
      for (const n of unit.downs) slant = Math.max(slant, Math.abs(n.unit.x + PAD - left + n.there - unit.x - n.here));
    }
    Object.assign(layer, { top: y, bottom: y + h + 2 * margin });
    y = layer.bottom + GAP_Y + Math.min(40, slant / 14);
  });
  const lanes = new Map();
  for (const link of back) {
    if (!lanes.has(link.from)) lanes.set(link.from, right - left + PAD + LANE * (lanes.size + 1));
    link.lane = lanes.get(link.from);
  }
  const last = layers.at(-1);
  return {
    w: right - left + 2 * PAD + LANE * lanes.size,
    h: last.units[0].kind === "egress" ? (last.top + last.bottom) / 2 : last.bottom + PAD,
  };
}

// stratify puts each unit below those that feed it. Units come in an order of that kind.
function stratify(units, links) {
  const outgoing = Map.groupBy(links, (link) => link.from), fed = new Set(links.map((link) => link.to));
  for (const unit of units) unit.layer = unit.kind === "ingress" ? 0 : 1;
  let deepest = 1;
  for (const unit of units) {
    deepest = Math.max(deepest, unit.layer);
    for (const { to } of outgoing.get(unit) ?? []) to.layer = Math.max(to.layer, unit.layer + 1);
  }
  for (const unit of units) if (unit.kind === "egress") unit.layer = deepest + 1;
  for (const unit of units) {
    if (unit.kind !== "ingress" && !fed.has(unit) && outgoing.has(unit)) {
      unit.layer = outgoing.get(unit).reduce((least, { to }) => Math.min(least, to.layer), Infinity) - 1;
    }
  }
  const layers = [...Map.groupBy(units, (unit) => unit.layer)].sort(([a], [b]) => a - b).map(([, units]) => ({ units }));
  layers.forEach((layer, i) => layer.units.forEach((unit) => Object.assign(unit, { layer: i, x: 0, ups: [], downs: [] })));
  return layers;
}

// connect joins neighbouring layers. A long link gets a bend in each layer that it
// passes, which it shares with the other links from its source.
function connect(layers, links) {
  const port = (unit, node) => (unit === node ? 0 : node.x) + node.w / 2, trunks = new Map();
  const join = (upper, here, lower, there) => {
    upper.downs.push({ unit: lower, here, there });
    lower.ups.push({ unit: upper, here: there, there: here });
  };
  for (const link of links) {
    if (!trunks.has(link.source)) trunks.set(link.source, []);
    const trunk = trunks.get(link.source), passed = link.to.layer - link.from.layer - 1;
    const above = (i) => (i === 0 ? [link.from, port(link.from, link.source)] : [trunk[i - 1], 0]);
    while (trunk.length < passed) {
      const bend = { w: 0, h: 0, x: 0, layer: link.from.layer + trunk.length + 1, ups: [], downs: [] };
      join(...above(trunk.length), bend, 0);
      layers[bend.layer].units.push(bend);
      trunk.push(bend);
    }
    link.bends = trunk.slice(0, passed);
    join(...above(passed), link.to, port(link.to, link.target));
  }
}

// align moves a layer's units as near to their neighbours as they can get without
// overlapping: units that collide move as one block, to the mean of their wishes.
function align(units, side, reorder) {
  for (const unit of units) {
    const near = unit[side];
    unit.wish = near.length ? near.reduce((sum, n) => sum + n.unit.x + n.there - n.here, 0) / near.length : unit.x;
    unit.order = unit.kind === "feedback" ? Number.MAX_VALUE : unit.wish + unit.w / 2;
  }
  if (reorder) units.sort((a, b) => a.order - b.order);
  const blocks = [];
  let offset = 0;
  for (const unit of units) {
    // What nothing follows gives way, so that the main line stays straight.
    const weight = unit.downs.length === 0 && unit.kind !== "egress" ? 0.001 : 1;
    const block = { sum: weight * (unit.wish - offset), weight, count: 1 };
    unit.x = offset;
    offset += unit.w + GAP_X;
    while (blocks.length && blocks.at(-1).sum / blocks.at(-1).weight > block.sum / block.weight) {
      const before = blocks.pop();
      for (const field of ["sum", "weight", "count"]) block[field] += before[field];
    }
    blocks.push(block);
  }
  let next = 0;
  for (const block of blocks) for (let i = 0; i < block.count; i++) units[next++].x += block.sum / block.weight;
}

const centre = (node) => node.x + node.w / 2;
const arrowDown = (x, y) => `M${x},${y}l-4,-6h8z`;

// route runs straight through layers and curves only between them, where no unit is.
function route({ source, target, from, to, bends }, layers, dx, dy) {
  let x = centre(source), y = Math.max(layers[from.layer].bottom + dy, source.y + source.h);
  let path = `M${x},${source.y + source.h}V${y}`;
  const curve = (toX, toY) => {
    path += `C${x},${(y + toY) / 2} ${toX},${(y + toY) / 2} ${toX},${toY}`;
    x = toX;
  };
  for (const bend of bends) {
    curve(bend.x + dx, layers[bend.layer].top + dy);
    y = layers[bend.layer].bottom + dy;
    path += `V${y}`;
  }
  curve(centre(target), Math.min(layers[to.layer].top + dy, target.y - 5));
  return { path: path + `V${target.y - 5}`, arrow: arrowDown(x, target.y) };
}

// routeBack takes a feedback's records up a lane on the right of their loop.
function routeBack({ source, target, from, to, lane }, layers, dx, dy) {
  const outermost = (unit) => layers[unit.layer].units.at(-1) === unit, x = lane + dx;
  const below = layers[from.layer].bottom + dy + 6, above = Math.min(layers[to.layer].top + dy, target.y) - 10;
  const start = outermost(from) ? `M${source.x + source.w},${source.y + source.h / 2}` : `M${centre(source)},${source.y + source.h}V${below}`;
  const turn = (y) => `H${x - 6}q6,0 6,-6V${y + 6}q0,-6 -6,-6`;
  if (to === target && outermost(to)) {
    const y = target.y + target.h / 2, edge = target.x + target.w;
    return { path: `${start}${turn(y)}H${edge + 5}`, arrow: `M${edge},${y}l6,-4v8z` };
  }
  const landing = centre(target) + 16;
  return { path: `${start}${turn(above)}H${landing}V${target.y - 5}`, arrow: arrowDown(landing, target.y) };
}
