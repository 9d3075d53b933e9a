// Flame graphs, with the root on top. Two are drawn on one scale.

const FRAME_HEIGHT = 20;

// A d3 hierarchy. Each node has a `start` and a `share` of the whole, and the rows it stands for.
function flameTree(flame, side) {
  const frames = rowsOf(flame.nodes);
  const byFrame = new Map();
  for (const row of side.isSampled ? side.rows : []) {
    byFrame.set(row.frame, [...(byFrame.get(row.frame) ?? []), row]);
  }
  for (const frame of frames) {
    if (frame.parent != null) (frames[frame.parent].children ??= []).push(frame);
  }
  const categories = flame.categories.map(({ name }) => name);
  for (const frame of frames) {
    for (const row of frame.ops.map((index) => side.rows[index])) {
      const category = categories.indexOf(row.device);
      (frame.children ??= []).push({ row, label: row.title, share: row.share, category });
    }
  }
  const top = side.isSampled ? frames[0] : frames[1]; // a method is all there is
  return d3.hierarchy(top).eachBefore((node) => {
    const { row, label, share } = node.data;
    node.rows = row ? [row] : (byFrame.get(label) ?? []);
    Object.assign(node, { share, start: node.start ?? 0, label });
    let next = node.start;
    for (const child of node.children ?? []) {
      child.start = next;
      next += child.data.share;
    }
  });
}

// The whole graph is `size` wide on an axis of 1.
function flamePlot(flame, side, size, byChange, selection) {
  const root = flameTree(flame, side);
  const categoryOf = ({ data }) =>
    byChange ? flame.changes[data.change] : flame.categories[data.category];
  const isHolder = (node) =>
    !byChange && node.children && node.data.category === flame.categories.length - 1;
  const ends = (node) => [node.start * size, (node.start + node.share) * size];
  let cursor = null; // of the keyboard

  function draw(context, x, width) {
    const [holder, ink] = [themeColour("line"), themeColour("ink")];
    const marked = [];
    for (const pending = [root]; pending.length > 0;) {
      const node = pending.pop();
      const [from, to] = ends(node).map(x);
      if (to < 0 || from > width || to - from < 0.25) continue;
      const colour = isHolder(node) ? holder : categoryOf(node).colour;
      const box = [from, node.depth * FRAME_HEIGHT, to - from - (to - from > 3), FRAME_HEIGHT - 1];
      const lit = selection.touches(side) ? node.litShare / node.share : 1;
      Object.assign(context, { fillStyle: colour, globalAlpha: 1 });
      context.fillRect(box[0], box[1], box[2] * lit, box[3]);
      context.globalAlpha = FADED;
      context.fillRect(...box);
      if (lit > 0.5) context.globalAlpha = 1;
      const middle = box[1] + FRAME_HEIGHT / 2;
      drawLabel(context, node.label, colour, Math.max(from, 0), Math.min(to, width), middle);
      if (cursor ? node === cursor : node.rows.includes(selection.current)) marked.push(box);
      for (const child of node.children ?? []) pending.push(child);
    }
    Object.assign(context, { globalAlpha: 1, strokeStyle: ink, lineWidth: 2 });
    for (const box of marked) context.strokeRect(...box);
  }

  function at(value, y) {
    const holds = (node) => value >= ends(node)[0] && value < ends(node)[1];
    let node = holds(root) && root;
    for (let depth = Math.floor(y / FRAME_HEIGHT); node && depth > 0; depth--) {
      node = node.children?.find(holds);
    }
    return node;
  }

  function click(node) {
    if (!side.isSampled && !node.children) return selection.focus(node.rows[0]);
    const inside = side.isSampled ? [node] : node.leaves();
    selection.toggle(node, node.label, inside.flatMap((one) => one.rows));
  }

  const move = (next) => () => {
    cursor = cursor ? (next(cursor) ?? cursor) : root;
    plot.reveal(ends(cursor)[0]);
    plot.showTip(cursor, plot.x(ends(cursor)[0]), (cursor.depth + 0.5) * FRAME_HEIGHT);
  };
  const sibling = (by) => (node) => node.parent?.children[node.parent.children.indexOf(node) + by];
  const plot = new Plot({
    label: `Flame graph ${side.label}. Arrows move between frames, Enter selects, Z zooms.`,
    height: (root.height + 1) * FRAME_HEIGHT,
    extent: () => 1,
    draw,
    at,
    click,
    doubleClick: (node) => plot.zoomTo(...ends(node)),
    describe: (node) => [
      node.label,
      joined([formatMs(flame.ms && flame.ms * node.share), formatShare(node.share), side.basis]),
      !isHolder(node) && categoryOf(node).name,
    ],
    keys: {
      ArrowUp: move((node) => node.parent),
      ArrowDown: move((node) => node.children?.[0]),
      ArrowLeft: move(sibling(-1)),
      ArrowRight: move(sibling(1)),
      Enter: () => cursor && click(cursor),
      z: () => cursor && plot.zoomTo(...ends(cursor)),
    },
  });
  plot.canvas.addEventListener("blur", () => ((cursor = null), plot.draw()));
  // Ops light their part of the groups that hold them. A function lights only its own frames.
  plot.follow = () => {
    root.eachAfter((node) => {
      const held = side.isSampled ? 0 : d3.sum(node.children ?? [], (child) => child.litShare);
      node.litShare = node.rows.some((row) => selection.rows.has(row)) ? node.share : held;
    });
    plot.draw();
  };
  plot.categories = root.descendants().flatMap((node) => (isHolder(node) ? [] : categoryOf(node)));
  return plot;
}

function flameView(report, selection) {
  const sides = report.sides.filter((side) => side.flame);
  if (sides.length === 0) return false;
  const modes = [{ name: sides[0].isSampled ? "By class" : "By device", key: "flame" }];
  if (sides.every((side) => side.moduleFlame)) {
    modes.push({ name: "By module", key: "moduleFlame" });
  }
  if (sides[0].flame.changes) modes.unshift({ name: "By change", key: "flame", byChange: true });
  const hasTimes = report.hasOneScale && sides.every((side) => side.flame.ms);
  const longest = d3.max(sides, (side) => side.flame.ms);
  const body = el("div");
  let plots;
  const show = (index) => {
    const { key, byChange } = modes[index];
    plots = sides.map((side) =>
      flamePlot(side[key], side, hasTimes ? side.flame.ms / longest : 1, byChange, selection)
    );
    const used = new Set(plots.flatMap((plot) => plot.categories));
    const all = sides.flatMap((side) => side[key][byChange ? "changes" : "categories"]);
    const names = new Map(all.filter((one) => used.has(one)).map((one) => [one.name, one]));
    body.replaceChildren(
      legend(byChange ? sides[0].flame.changes : [...names.values()]),
      ...sides.flatMap((side, i) => [
        sideCaption(side, hasTimes ? formatMs(side.flame.ms) : "Widths are shares", side.basis),
        plots[i].node,
      ]),
    );
    for (const plot of plots) plot.follow();
  };
  show(0);
  selection.watch(() => plots.forEach((plot) => plot.follow()));
  const tools = modes.length > 1 && choice("Grouping", modes.map((mode) => mode.name), show);
  return section("flame", "Flame graph", [tools, zoomButtons(() => plots)], body);
}
