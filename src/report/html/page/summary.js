// The top of the page: the verdict, the main figures and the findings.

// That of a part has no title, as the tab above it names it.
function verdictView(report, isPart) {
  const figure = ({ name, values, basis }) =>
    el("div", el("dt", name, basisTag(basis)), el("dd", values.join(" → ")));
  return el(
    "header",
    !isPart && el("p.subject", `modelwhy ${report.command}`, el("strong", report.title)),
    el(isPart ? "p.verdict" : "h1", report.verdict),
    report.figures.length > 0 && el("dl.figures", report.figures.map(figure)),
    el("ul.notes", report.notes.map((note) => el("li", withCode(note)))),
    report.tables.map(tableView),
    report.context.map((line) => el("p.context", line)),
  );
}

function tableView({ title, header, rows, alignment, caption }) {
  const cell = (tag) => (text, i) => el(alignment[i] === "r" ? `${tag}.number` : tag, text);
  const table = el(
    "table",
    el("thead", el("tr", header.map(cell("th")))),
    el("tbody", rows.map((row) => el("tr", row.map(cell("td"))))),
  );
  return el(
    "figure.summary",
    el("div", { role: "region", "aria-label": title, tabindex: 0 }, table),
    caption && el("figcaption", withCode(caption)),
  );
}

function stepsView(report) {
  const row = ([name, count, description]) =>
    el("tr", el("th", { scope: "row" }, name), el("td.number", count), el("td", description));
  return (
    report.steps.length > 0 &&
    section("repairs", "Repairs", [], el("table.steps", el("tbody", report.steps.map(row))))
  );
}

function findingCard(finding, selection) {
  const MOST_OPS = 3;
  const { rows } = finding;
  const isBrief = finding.status === "repaired";
  const select = () => selection.toggle(finding, finding.id, rows);
  const button = el("button", { "aria-pressed": false }, `Select ${countOf(rows.length, "op")}`);
  const opLink = (row) => {
    const link = linkTo("ops", row.title, () => {
      if (selection.owner !== finding) select();
      selection.focus(row);
    });
    return el(
      "li",
      link,
      el("span", joined([row.device, costOf(row), shapesOf(row)], "  ·  ")),
    );
  };
  const labelled = (label, text) => text && el("p", el("strong", `${label} `), withCode(text));
  const card = el(
    `article.finding.${finding.severity}`,
    el(
      "div.title",
      el("span.severity", finding.severity),
      el("h3", finding.id),
      finding.isOfFile && el("span.status", "whole file"),
      finding.was && el("span.status", `was ${finding.was}`),
      finding.status && el("span.status", finding.status),
      finding.fixable && !finding.status && el("span.status", "modelwhy fix repairs this"),
      el("span.cost", finding.cost),
      rows.length > 0 && button,
    ),
    el("p", withCode(finding.message)),
    !isBrief && [
      rows.length > 0 && el("ul.examples", rows.slice(0, MOST_OPS).map(opLink)),
      finding.severity !== "note" &&
      labelled("How sure:", finding.certainty && `${finding.certainty}. ${finding.evidence}`),
      labelled("Remedy:", finding.advice),
      finding.code.length > 0 && el("pre", { tabindex: 0 }, finding.code.join("\n")),
    ],
  );
  if (rows.length === 0) return card;
  card.classList.add("selects");
  card.onclick = (event) => {
    const isCopyingText = event.target !== button && !getSelection().isCollapsed;
    if (!isCopyingText) select();
  };
  selection.watch(() => button.setAttribute("aria-pressed", selection.owner === finding));
  return card;
}

function findingsView(report, selection) {
  const cards = report.findings.map((finding) => findingCard(finding, selection));
  return cards.length > 0 && section("findings", "Findings", [], cards);
}
