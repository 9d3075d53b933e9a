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

function sectionsOf(report, selection) {
  const views = [
    findingsView,
    totalsView,
    timelineView,
    opsView,
    flameView,
    memoryView,
    bytesView,
  ];
  return views.map((view) => view(report, selection)).filter(Boolean);
}

// Fills the bar at the top, and takes the keys, for the sections that are shown.
function navigate(report, sections, selection) {
  const link = (node) => linkTo(node.id, node.querySelector("h2").textContent);
  document.querySelector("nav").replaceChildren(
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

// A report of several methods or files shows one of them at a time, below what they share.
function showReport(report, place, isPart) {
  const selection = new Selection();
  if (report.parts.length === 0) {
    const sections = sectionsOf(report, selection);
    place.replaceChildren(verdictView(report, isPart), ...sections);
    return navigate(report, sections, selection);
  }
  const shared = totalsView(report, selection);
  if (shared) {
    shared.id = "all-totals";
    shared.querySelector("h2").append(" for the whole file");
  }
  const part = el("div.part");
  const show = (index) => showReport(report.parts[index], part, true);
  const tabs = choice("Parts", report.parts.map((p) => p.title), show);
  tabs.classList.add("tabs");
  place.replaceChildren(verdictView(report, isPart), ...[shared, tabs, part].filter(Boolean));
  show(0);
}

const wholeReport = readReport(JSON.parse(document.getElementById("data").textContent));
document.title = `${wholeReport.title}: modelwhy ${wholeReport.command}`;
showReport(wholeReport, document.querySelector("main"), false);
