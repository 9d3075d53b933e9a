// The bytes of the tensors that are alive at each op.

const liveBytes = (point) => point.own + point.delegate;

function memoryPlot(side, points, { most, longest }, selection) {
  const HEIGHT = 130;
  const y = d3.scaleLinear([0, most || 1], [HEIGHT - 1, 8]).nice(3);

  function draw(context, x, width) {
    context.fillStyle = themeColour("line");
    for (const bytes of y.ticks(3)) context.fillRect(0, Math.round(y(bytes)), width, 1);
    const column = ({ index }, bytes = liveBytes) => {
      const top = Math.min(y(bytes(points[index])), HEIGHT - 2);
      const left = Math.floor(x(index));
      return [left, top, Math.max(1, Math.floor(x(index + 1)) - left), HEIGHT - top];
    };
    // Of the ops that share a pixel, the tallest is drawn.
    const fill = (rows, colour, bytes) => {
      const tallest = new Map();
      for (const { index } of rows) {
        const pixel = Math.floor(x(index));
        const other = tallest.get(pixel);
        if (!other || bytes(points[index]) > bytes(other)) tallest.set(pixel, points[index]);
      }
      context.fillStyle = themeColour(colour);
      for (const point of tallest.values()) context.fillRect(...column(point, bytes));
    };
    context.globalAlpha = selection.touches(side) ? 0.35 : 1;
    fill(points, "bar-light", liveBytes);
    fill(points, "bar", (point) => point.own);
    context.globalAlpha = 1;
    fill([...selection.rows].filter((row) => row.side === side), "accent", liveBytes);
    Object.assign(context, { strokeStyle: themeColour("ink"), lineWidth: 2 });
    if (selection.current?.side === side) context.strokeRect(...column(selection.current));
  }

  const plot = new Plot({
    label: `Live memory ${side.label}. Left and right arrows move between ops.`,
    left: 68,
    height: HEIGHT,
    extent: () => longest,
    tick: tickOfOp,
    draw,
    drawMargin(context) {
      for (const bytes of y.ticks(3).slice(1)) context.fillText(formatBytes(bytes), 0, y(bytes));
    },
    at: (value) => points[Math.floor(value)],
    describe: (point) => [
      side.rows[point.index]?.title ?? `#${point.index}`,
      `${formatBytes(liveBytes(point))} alive, predicted`,
      point.delegate > 0 && `${formatBytes(point.delegate)} of it inside a delegate`,
    ],
    click: (point) => selection.focus(side.rows[point.index]),
    keys: keysAlong(side, selection),
  });
  selection.watch(() =>
    plot.reveal(selection.current?.side === side ? selection.current.index : undefined)
  );
  return plot;
}

function memoryView(report, selection) {
  const sides = report.sides.filter((side) => side.memory);
  if (sides.length === 0) return false;
  const points = sides.map((side) => rowsOf(side.memory.points));
  const bounds = {
    most: d3.max(points.flat(), liveBytes),
    longest: d3.max(points, (list) => list.length),
  };
  const plots = sides.map((side, i) => memoryPlot(side, points[i], bounds, selection));
  const caption = (side, list) => {
    const peak = list[d3.scan(list, (a, b) => liveBytes(b) - liveBytes(a))];
    const op = side.rows[peak.index]?.title ?? `#${peak.index}`;
    const node = sideCaption(side, `Peak of ${formatBytes(liveBytes(peak))} at ${op}`, "predicted");
    const { arenaBytes } = side.memory;
    if (arenaBytes != null) {
      node.append(`Arenas of ${formatBytes(arenaBytes)}`, basisTag("planned"));
    }
    return node;
  };
  const remarks = new Set(sides.flatMap((side) => side.memory.remarks));
  return section(
    "memory",
    "Live memory",
    [zoomButtons(() => plots)],
    points.flat().some((point) => point.delegate > 0) &&
      legend([
        { name: "in the arenas", colour: "var(--bar)" },
        { name: "inside a delegate", colour: "var(--bar-light)" },
      ]),
    sides.map((side, i) => [caption(side, points[i]), plots[i].node]),
    el("p.context", joined(["Weights are not counted.", ...remarks], " ")),
  );
}
