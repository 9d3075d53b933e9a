// Bar charts of totals, with before above after where there are two sides.

function barChart(chart, report, selection) {
  const length = d3.scaleLinear(
    [0, d3.max(chart.rows.flatMap((row) => row.amounts)) || 1],
    [0, 100],
  );
  const line = (row) => {
    const { name, amounts, texts } = row;
    const colour = chart.key === "device" && report.colours.get(name);
    const bars = amounts.map((amount, i) => {
      const style = { width: `${Math.max(0, length(amount))}%` };
      if (colour) style.background = colour;
      const isEarlier = i < amounts.length - 1;
      return [
        el("span.side", amounts.length > 1 && report.sides[i].label),
        el("span.track", amount > 0 && el(isEarlier ? "span.bar.earlier" : "span.bar", { style })),
        el("span.number", texts[i]),
      ];
    });
    const ops = report.sides.flatMap((side) => side.rows.filter((op) => op[chart.key] === name));
    const label = el("span.name", { title: name, style: { gridRow: `span ${bars.length}` } }, name);
    if (ops.length === 0) return el("div.line", label, bars);
    const onclick = () => selection.toggle(row, name, ops);
    const button = el("button.line", { onclick, "aria-pressed": false }, label, bars);
    selection.watch(() => button.setAttribute("aria-pressed", selection.owner === row));
    return button;
  };
  return el(
    "figure.chart",
    el("h3", chart.title, basisTag(chart.basis)),
    el("div.lines", chart.rows.map(line)),
    chart.caption && el("figcaption", chart.caption),
  );
}

function totalsView(report, selection) {
  const charts = report.charts
    .filter((chart) => chart.rows.length > 0)
    .map((chart) => barChart(chart, report, selection));
  const title = report.sides.length > 1 ? "Side by side" : "Totals";
  return charts.length > 0 && section("totals", title, [], el("div.charts", charts));
}
