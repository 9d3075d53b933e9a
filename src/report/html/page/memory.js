// The bytes of the tensors that are alive at each op.

const liveBytes = (point) => point.own + point.delegate;

function memoryPlot(side, points, { most, longest }, selection) {
  const HEIGHT = 130;
  const y = d3.scaleLinear([0, most || 1], [HEIGHT - 1, 8]).nice(3);
  const steps = [...points, { ...points.at(-1), index: points.length }];

  function draw(context, x, width) {
    context.fillStyle = themeColour("line");
    for (const bytes of y.ticks(3)) context.fillRect(0, Math.round(y(bytes)), width, 1);
    const area = d3.area().curve(d3.curveStepAfter).context(context);
    area.x((point) => x(point.index)).y0(y(0));
    context.globalAlpha = selection.touches(side) ? 0.35 : 1;
    for (
      const [colour, bytes] of [
        ["bar-light", liveBytes],
        ["bar", (point) => point.own],
      ]
    ) {
      context.beginPath();
      area.y1((point) => y(bytes(point)))(steps);
      context.fillStyle = themeColour(colour);
      context.fill();
    }
    Object.assign(context, { globalAlpha: 1, fillStyle: themeColour("accent") });
    const column = ({ index }) => {
      const top = Math.min(y(liveBytes(points[index])), HEIGHT - 4);
      return [x(index), top, Math.max(1, x(index + 1) - x(index)), HEIGHT - top];
    };
    for (const row of selection.rows) if (row.side === side) context.fillRect(...column(row));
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
