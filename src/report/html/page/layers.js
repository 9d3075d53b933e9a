// Lays out a few ops in layers, from top to bottom. An edge that skips a layer gets a narrow place
// of its own there, so that it runs between the boxes.

const LAYER_GAP = 22;
const BOX_GAP = 10;
const LAYOUT_MARGIN = 3;

// Each op stands below its sources, and as near as it can above its readers.
function depthsOf(rows, edges) {
  const depths = new Map();
  for (const row of rows) {
    const above = edges.filter(({ to }) => to === row).map(({ from }) => depths.get(from));
    depths.set(row, (d3.max(above) ?? -1) + 1);
  }
  for (const row of [...rows].reverse()) {
    const below = edges.filter(({ from }) => from === row).map(({ to }) => depths.get(to));
    if (below.length) depths.set(row, d3.min(below) - 1);
  }
  return depths;
}

// Orders a layer by where its places' neighbours on one side stand, and centres it on x = 0.
function spreadLayer(layer, side) {
  const wish = (place) => d3.mean(place[side], ({ x }) => x) ?? place.x;
  layer.sort((a, b) => wish(a) - wish(b));
  let x = -d3.sum(layer, ({ width }) => width + BOX_GAP) / 2;
  for (const place of layer) {
    place.x = x + (place.width + BOX_GAP) / 2;
    x += place.width + BOX_GAP;
  }
}

// Gives the size of the whole, each row's centre as {row, x, y}, and edges as {from, to, points}.
function layOut(rowSet, box) {
  const rows = [...rowSet].sort((a, b) => a.index - b.index);
  const edges = rows.flatMap((to) =>
    rows
      .filter((from) => from.index < to.index && to.sources.includes(from))
      .map((from) => ({ from, to })),
  );
  const depths = depthsOf(rows, edges);
  const layers = d3.range(d3.max([...depths.values()]) + 1).map(() => []);
  const addPlace = (depth, width, row) => {
    const y = LAYOUT_MARGIN + depth * (box.height + LAYER_GAP) + box.height / 2;
    layers[depth].push({ row, width, x: 0, y, above: [], below: [] });
    return layers[depth].at(-1);
  };
  const boxes = new Map(rows.map((row) => [row, addPlace(depths.get(row), box.width, row)]));
  const routes = edges.map(({ from, to }) => {
    const passed = d3.range(depths.get(from) + 1, depths.get(to));
    return [boxes.get(from), ...passed.map((depth) => addPlace(depth, 0)), boxes.get(to)];
  });
  for (const [upper, lower] of routes.flatMap((route) => d3.pairs(route))) {
    upper.below.push(lower);
    lower.above.push(upper);
  }
  for (const side of ["above", "below", "above"]) {
    for (const layer of side === "above" ? layers : [...layers].reverse()) spreadLayer(layer, side);
  }

  const width = 2 * d3.max(layers.flat(), (place) => place.x + place.width / 2 + LAYOUT_MARGIN);
  for (const place of layers.flat()) place.x += width / 2;
  // An edge meets a box at the point of its side that lies towards the other end.
  const meeting = (place, other) => {
    const reach = Math.min(place.width / 3, Math.abs(other.x - place.x) / 3);
    const y = place.y + (Math.sign(other.y - place.y) * box.height) / 2;
    return [place.x + Math.sign(other.x - place.x) * reach, y];
  };
  routes.forEach((route, i) => {
    edges[i].points = d3.pairs(route).flatMap(([a, b]) => [meeting(a, b), meeting(b, a)]);
  });
  const height = layers.at(-1)[0].y + box.height / 2 + LAYOUT_MARGIN;
  return { width, height, boxes: [...boxes.values()], edges };
}
