// Every byte of a model's files, in order, coloured by what it holds.

// Okabe and Ito's hues, by kind of part. Several parts of one kind take its shades in turn.
const PART_COLOURS = {
  weights: ["#56b4e9", "#0072b2", "#a9d8f4", "#009e73"],
  duplicates: ["#d55e00"],
  graph: ["#e69f00", "#8f6300", "#f5d28a"],
  delegate: ["#f0e442", "#a39a12"],
  metadata: ["#cc79a7", "#82446a", "#ebc6da"],
  padding: ["#d0d4d9"],
  other: ["#777777"],
};

// The files lie end to end.
function rangesOf({ files, parts }) {
  let start = 0;
  return files.flatMap(({ path, ranges }) => {
    const base = start;
    return ranges.map(([bytes, part]) => {
      start += bytes;
      return { start: start - bytes, offset: start - bytes - base, bytes, path, part: parts[part] };
    });
  });
}

function bytesPlot(side, longest, selection) {
  const HEIGHT = 36;
  const MARK = 6;
  const hasMarks = side.rows.some((row) => row.weights?.length);
  const ranges = rangesOf(side.file);
  const starts = ranges.map((range) => range.start);
  let cursor = -1; // of the keyboard
  const move = (by) => () => {
    cursor = Math.max(0, Math.min(cursor + by, ranges.length - 1));
    plot.reveal(starts[cursor]);
    plot.showTip(ranges[cursor], plot.x(starts[cursor]), HEIGHT / 2);
  };
  const plot = new Plot({
    label: `The bytes of the file ${side.label}. Left and right arrows move between ranges.`,
    height: HEIGHT + (hasMarks ? MARK + 2 : 0),
    extent: () => longest,
    tick: formatBytes,
    draw(context, x, width) {
      for (const { start, bytes, part } of ranges) {
        const [from, to] = [Math.round(x(start)), Math.round(x(start + bytes))];
        if (to < 0 || from > width || from === to) continue;
        context.fillStyle = part.colour;
        context.fillRect(from, 0, to - from - (to - from > 4), HEIGHT);
        drawLabel(
          context,
          part.name,
          part.colour,
          Math.max(from, 0),
          Math.min(to, width),
          HEIGHT / 2,
        );
      }
      const underline = (rows, colour) => {
        context.fillStyle = themeColour(colour);
        for (const row of rows) {
          for (const [offset, bytes] of (row?.side === side && row.weights) || []) {
            context.fillRect(
              x(offset),
              HEIGHT + 2,
              Math.max(2, x(offset + bytes) - x(offset)),
              MARK,
            );
          }
        }
      };
      underline(selection.rows, "accent");
      underline([selection.current], "ink");
    },
    at: (value) => value < side.file.bytes && ranges[d3.bisectRight(starts, value) - 1],
    describe: ({ part, bytes, offset, path }) => [
      part.name,
      `${formatBytes(bytes)} from byte ${offset.toLocaleString("en")}`,
      path,
    ],
    keys: { ArrowLeft: move(-1), ArrowRight: move(1) },
  });
  selection.watch(() => plot.draw());
  return plot;
}

function bytesView(report, selection) {
  const sides = report.sides.filter((side) => side.file);
  if (sides.length === 0) return false;
  const shades = {};
  for (const part of sides.flatMap((side) => side.file.parts)) {
    shades[part.kind] ??= d3.scaleOrdinal(PART_COLOURS[part.kind]);
    part.colour = shades[part.kind](part.name);
  }
  const longest = d3.max(sides, (side) => side.file.bytes);
  const plots = sides.map((side) => bytesPlot(side, longest, selection));
  const entry = ({ name, bytes, colour }) => ({ name: `${name} ${formatBytes(bytes)}`, colour });
  return section(
    "bytes",
    "File bytes",
    [zoomButtons(() => plots)],
    sides.map(({ file }, i) => [
      sideCaption(sides[i], `${formatBytes(file.bytes)} in ${countOf(file.files.length, "file")}`),
      plots[i].node,
      legend(file.parts.map(entry)),
    ]),
    sides.some((side) => side.rows.some((row) => row.weights?.length)) &&
      el("p.context", "The weights that the selected ops read are underlined."),
  );
}
