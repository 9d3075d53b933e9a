// Ops in program order, in a lane for each device, with a mark above each switch.

const LANE = 26;
const SWITCH_LANE = 16;

// `widthOf(row)` and `extent()` are in the unit of the axis.
function timelinePlot(side, selection, { widthOf, extent, tick }) {
  const lanes = [...new Set(side.rows.map((row) => row.device))].sort();
  const top = (row) => SWITCH_LANE + lanes.indexOf(row.device) * LANE;
  const height = SWITCH_LANE + lanes.length * LANE;
  let starts;
  const measure = () => {
    let sum = 0;
    starts = [0, ...side.rows.map((row) => (sum += widthOf(row) ?? 0))];
  };
  const span = (x, row) => [x(starts[row.index]), x(starts[row.index + 1])];

  function drawSwitches(context, x) {
    context.fillStyle = themeColour("faint");
    for (const at of new Set(side.switches.map((index) => Math.round(x(starts[index]))))) {
      context.beginPath();
      context.moveTo(at - 3, 4);
      context.lineTo(at + 3, 4);
      context.lineTo(at, SWITCH_LANE - 3);
      context.fill();
    }
  }

  function draw(context, x, width) {
    context.fillStyle = themeColour("well");
    lanes.forEach((_, i) => context.fillRect(0, SWITCH_LANE + i * LANE, width, LANE - 2));
    drawSwitches(context, x);
    // Thin ops overlap, so what is faded is drawn solid and then veiled as a whole.
    const drawRows = (rows) => {
      const lastPixel = new Map(); // by device: of many ops in a pixel, one is drawn
      for (const row of rows) {
        const [from, to] = span(x, row);
        if (to < 0 || from > width || row.side !== side) continue;
        if (to - from < 1 && lastPixel.get(row.device) === Math.floor(from)) continue;
        lastPixel.set(row.device, Math.floor(from));
        context.fillStyle = row.colour;
        context.fillRect(from, top(row), Math.max(1, to - from - (to - from > 4)), LANE - 2);
        const left = Math.max(from, plot.view.left);
        drawLabel(
          context,
          row.type,
          row.colour,
          left,
          Math.min(to, width),
          top(row) + LANE / 2 - 1,
        );
      }
    };
    drawRows(side.rows);
    if (selection.touches(side)) {
      Object.assign(context, { globalAlpha: 1 - FADED, fillStyle: themeColour("well") });
      lanes.forEach((_, i) => context.fillRect(0, SWITCH_LANE + i * LANE, width, LANE - 2));
      context.globalAlpha = 1;
      drawRows(selection.rows);
    }
    if (selection.current?.side !== side) return;
    const [from, to] = span(x, selection.current);
    Object.assign(context, { strokeStyle: themeColour("ink"), lineWidth: 2 });
    context.strokeRect(from, top(selection.current), Math.max(2, to - from - 1), LANE - 2);
  }

  const switches = new Set(side.switches);
  const plot = new Plot({
    label: `Timeline ${side.label}. Left and right arrows move between ops.`,
    left: 68,
    height,
    extent,
    tick,
    draw,
    drawMargin(context) {
      if (switches.size > 0) context.fillText("switches", 0, SWITCH_LANE / 2);
      context.fillStyle = themeColour("ink");
      lanes.forEach((name, i) => context.fillText(name, 0, SWITCH_LANE + (i + 0.5) * LANE, 62));
    },
    at: (value) => side.rows[d3.bisectRight(starts, value) - 1],
    describe: (
      row,
    ) => [...describeRow(row), switches.has(row.index) && "A switch comes before it."],
    click: (row) => selection.focus(row),
    keys: keysAlong(side, selection),
  });
  measure();
  selection.watch(() =>
    plot.reveal(selection.current?.side === side ? starts[selection.current.index] : undefined)
  );
  return Object.assign(plot, { measure });
}

function timelineView(report, selection) {
  const sides = report.sides.filter((side) => !side.isSampled && side.rows.length > 0);
  if (sides.length === 0) return false;
  const hasTimes = report.hasOneScale && sides.every((side) => side.hasTimes);
  const costScale = hasTimes
    ? { widthOf: (row) => row.ms, tick: (ms) => `${d3.format(",~g")(ms)} ms` }
    : { widthOf: (row) => row.share, tick: d3.format("~p") };
  const scales = [{ widthOf: () => 1, tick: tickOfOp }];
  if (sides.every((side) => side.hasShares)) scales.unshift(costScale);
  let [scale] = scales;
  const plots = sides.map((side) =>
    timelinePlot(side, selection, {
      widthOf: (row) => scale.widthOf(row),
      tick: (value) => scale.tick(value),
      extent: () => d3.max(sides, ({ rows }) => d3.sum(rows, scale.widthOf)),
    })
  );
  const choose = (index) => {
    scale = scales[index];
    for (const plot of plots) plot.measure();
    for (const plot of plots) plot.reset();
  };
  const caption = (side) =>
    `${countOf(side.rows.length, "op")} in program order, ` +
    countOf(side.switches.length, "switch", "switches");
  return section(
    "timeline",
    "Timeline",
    [
      scales.length > 1 && choice("Width of an op", ["By cost", "Equal widths"], choose),
      zoomButtons(() => plots),
    ],
    sides.map((side, i) => [sideCaption(side, caption(side), side.basis), plots[i].node]),
  );
}
