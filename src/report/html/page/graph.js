// The current op: its facts, and the ops around it.

const NODE = { width: 166, height: 38 };

// The ops within two steps upstream and downstream. A crowd is cut to its costliest few.
function neighbourhood(centre) {
  const MOST_IN_A_STEP = 3;
  const rows = new Set([centre]);
  for (const direction of ["sources", "readers"]) {
    let front = [centre];
    for (let step = 0; step < 2; step++) {
      front = [...new Set(front.flatMap((row) => row[direction]))]
        .filter((row) => !rows.has(row))
        .sort((a, b) => b.share - a.share)
        .slice(0, MOST_IN_A_STEP);
      for (const row of front) rows.add(row);
    }
  }
  return rows;
}

function graphAround(centre, selection) {
  const rows = neighbourhood(centre);
  const { width, height, boxes, edges } = layOut(rows, NODE);
  const svg = d3.create("svg").attr("class", "graph").attr("viewBox", [0, 0, width, height]);
  svg.attr("width", width).attr("role", "group").attr("aria-label", "The graph around this op");
  const arrow = svg.append("marker").attr("id", "arrow").attr("viewBox", "0 0 6 6");
  arrow.attr("refX", 6).attr("refY", 3).attr("markerWidth", 5).attr("markerHeight", 5);
  arrow.attr("orient", "auto").append("path").attr("d", "M0,0L6,3L0,6z");
  const curve = d3.line().curve(d3.curveMonotoneY);
  svg
    .selectAll(".edge")
    .data(edges)
    .join("path")
    .attr("class", ({ from, to }) => (from.device === to.device ? "edge" : "edge crosses"))
    .attr("marker-end", "url(#arrow)")
    .attr("d", ({ points }) => curve(points));

  const visit = ({ row }) => {
    selection.focus(row);
    document.querySelector(".graph .current").focus({ preventScroll: true });
  };
  const nodes = svg
    .selectAll(".node")
    .data(boxes)
    .join("g")
    .attr("class", "node")
    .classed("current", ({ row }) => row === centre)
    .classed("selected", ({ row }) => selection.rows.has(row))
    .attr("transform", ({ x, y }) => `translate(${x - NODE.width / 2},${y - NODE.height / 2})`)
    .attr("tabindex", 0)
    .attr("role", "button")
    .on("click", visit)
    .on(
      "keydown",
      (node) => onKeys({ Enter: () => visit(node), " ": () => visit(node) })(d3.event),
    );
  const box = (boxWidth) =>
    nodes.append("rect").attr("width", boxWidth).attr("height", NODE.height);
  box(6).attr("fill", ({ row }) => row.colour);
  box(NODE.width).attr("class", "outline");
  const line = (y, most, text) =>
    nodes
      .append("text")
      .attr("x", 12)
      .attr("y", y)
      .text((
        { row },
      ) => (text(row).length > most ? `${text(row).slice(0, most - 1)}…` : text(row)));
  const unseen = (row) => [...row.sources, ...row.readers].filter((one) => !rows.has(one)).length;
  line(16, 20, (row) => row.title);
  line(
    31,
    25,
    (row) => joined([row.device, formatShare(row.share), unseen(row) && `+${unseen(row)}`], " · "),
  )
    .attr("class", "detail");
  nodes.append("title").text(({ row }) => joined(describeRow(row), "\n"));
  return svg.node();
}

function inspector(selection) {
  const node = el("aside.inspector", { "aria-label": "The current op" });
  selection.watch(() => {
    const row = selection.current;
    const facts = [
      ["Name", row.name],
      ["Module", joined([row.module, row.source])],
      [
        "Device",
        joined([row.device, row.supported !== row.device && row.supported], "; could run on "),
      ],
      ["Why there", joined([row.reason, row.disagreement], "; ")],
      ["Cost", costOf(row)],
      ["Limit", row.leastMs != null && `${formatMs(row.leastMs)}, predicted`],
      ["Shapes", shapesOf(row)],
      ["Layout", row.layout],
    ].filter(([, text]) => text);
    const hasEdges = row.sources.length + row.readers.length > 0;
    node.replaceChildren(
      el("h3", row.title),
      el("dl", facts.map(([name, text]) => [el("dt", name), el("dd", text)])),
      hasEdges ? graphAround(row, selection) : el("p.context", row.side.missing),
    );
  });
  return node;
}
