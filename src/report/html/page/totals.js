// Tables with a bar in each row, or with before above after where there are two sides.

function barChart(chart, report, selection) {
  const length = d3.scaleLinear([0, d3.max(chart.bars.flat()) || 1], [0, 100]);
  const line = (cells, i) => {
    const [name] = cells;
    const amounts = chart.bars[i];
    const colour = chart.key === "device" && report.colours.get(name);
    const bars = amounts.map((amount, side) => {
      const style = { width: `${Math.max(0, length(amount))}%` };
      if (colour) style.background = colour;
      return el(side < amounts.length - 1 ? "span.bar.earlier" : "span.bar", { style });
    });
    const ops = report.sides.flatMap((side) => side.rows.filter((op) => op[chart.key] === name));
    const label = el(ops.length > 0 ? "button" : "span", { title: name }, name);
    const [, ...numbers] = cells.map(cellView("td", chart.alignment));
    const row = el("tr.line", el("td.name", label), el("td.track", bars), numbers);
    if (ops.length === 0) return row;
    row.onclick = () => selection.toggle(cells, name, ops);
    label.setAttribute("aria-pressed", false);
    selection.watch(() => label.setAttribute("aria-pressed", selection.owner === cells));
    return row;
  };
  const [, ...titles] = chart.header.map(cellView("th", chart.alignment));
  return el(
    "figure.chart",
    el("h3", chart.title, basisTag(chart.basis)),
    chart.lead && el("p.context", chart.lead),
    el(
      "div",
      { role: "region", "aria-label": chart.title, tabindex: 0 },
      el(
        "table",
        titles.length > 0 && el("thead", el("tr", el("td", { colspan: 2 }), titles)),
        el("tbody", chart.rows.map(line)),
      ),
    ),
    chart.caption && el("figcaption", chart.caption),
  );
}

function totalsView(report, selection) {
  const view = (block) =>
    block.kind === "chart" ? barChart(block, report, selection) : blockView(block);
  const views = report.totals.map(view).filter(Boolean);
  const isPair = report.sides.length > 1;
  return views.length > 0 && section(
    "totals",
    isPair ? "Side by side" : "Totals",
    [],
    isPair && legend(report.sides.map(({ label }, i) => ({ name: label, colour: i ? "var(--bar)" : "var(--bar-light)" }))),
    el(isPair ? "div.charts.wide" : "div.charts", views),
  );
}
