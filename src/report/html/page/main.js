// Puts the views on the page.

function selectionBar(selection) {
  const status = el("span", { role: "status" });
  const clear = el("button", { hidden: "", onclick: () => selection.clear() }, "Clear");
  selection.watch(() => {
    const { rows, name, current } = selection;
    clear.hidden = rows.size === 0;
    status.textContent = clear.hidden ? "" : `${countOf(rows.size, current.side.noun)}: ${name}`;
  });
  return el("div.selection", status, clear);
}

function showReport(report) {
  const selection = new Selection();
  const views = [
    stepsView,
    findingsView,
    totalsView,
    timelineView,
    opsView,
    flameView,
    memoryView,
    bytesView,
  ];
  const sections = views.map((view) => view(report, selection)).filter(Boolean);
  const link = (node) => linkTo(node.id, node.querySelector("h2").textContent);
  document.title = `${report.title}: modelwhy ${report.command}`;
  document.querySelector("main").append(verdictView(report), ...sections);
  document.querySelector("nav").append(
    el("div.links", sections.map(link)),
    selectionBar(selection),
  );
  selection.focus(costliest(report.sides.find((side) => side.rows.length > 0)?.rows ?? []));
  document.onkeydown = (event) => {
    if (event.target.matches("input[type=search]")) return;
    onKeys({
      Escape: () => selection.rows.size > 0 && selection.clear(),
      "/": () => document.querySelector("input[type=search]")?.focus(),
    })(event);
  };
}

showReport(readReport(document.getElementById("data").textContent));
