// Points between two axes. Groups differ in shape as well as in colour.

function scatterView({ title, xTitle, yTitle, points }) {
  const [WIDTH, HEIGHT, LEFT, BOTTOM, EDGE] = [720, 320, 44, 44, 24];
  const groups = [...new Set(points.map(({ group }) => group))];
  const colours = d3.scaleOrdinal(groups, ["var(--accent)", "var(--high)", "var(--medium)", "var(--bar)"]);
  const symbols = d3.scaleOrdinal(groups, [d3.symbolCircle, d3.symbolTriangle, d3.symbolSquare, d3.symbolDiamond]);
  const x = d3.scaleLinear(d3.extent([0, ...points.map((p) => p.x)]), [LEFT, WIDTH - EDGE]).nice();
  const y = d3.scaleLinear(d3.extent(points, (p) => p.y), [HEIGHT - BOTTOM, EDGE]).nice();
  const svg = d3
    .create("svg")
    .attr("viewBox", `0 0 ${WIDTH} ${HEIGHT}`)
    .attr("role", "img")
    .attr("aria-label", title);
  svg.append("g").attr("transform", `translate(0,${HEIGHT - BOTTOM})`).call(d3.axisBottom(x).ticks(6));
  svg.append("g").attr("transform", `translate(${LEFT},0)`).call(d3.axisLeft(y).ticks(6));
  svg.append("text").attr("x", WIDTH - EDGE).attr("y", HEIGHT - 6).attr("text-anchor", "end").text(xTitle);
  svg.append("text").attr("y", 12).text(yTitle);
  for (const point of points) {
    svg
      .append("path")
      .attr("class", "point")
      .attr("d", d3.symbol().type(symbols(point.group)).size(50)())
      .attr("transform", `translate(${x(point.x)},${y(point.y)})`)
      .style("fill", colours(point.group))
      .append("title")
      .text(point.label);
  }
  const entries = groups.map((name) => ({ name, colour: colours(name) }));
  return el("figure.scatter", el("p", title), legend(entries), svg.node());
}
