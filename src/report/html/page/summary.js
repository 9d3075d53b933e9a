// The top of the page: the verdict, the main figures and the findings.

// That of a part has no title, as the tab above it names it.
function verdictView(report, isPart) {
  const figures = report.sources.filter(({ kind }) => kind === "figures");
  const origins = report.sources.map((block) => block.text ?? block.lead).filter(Boolean);
  return el(
    "header",
    !isPart && el("p.subject", `modelwhy ${report.command}`, el("strong", report.title)),
    el(isPart ? "p.verdict" : "h1", report.verdict),
    figuresView({ items: figures.flatMap(({ items }) => items) }),
    report.opening.map(blockView),
    el("div.origins", origins.map((line) => el("p.context", withCode(line)))),
  );
}

function remarkView({ label, text, code }) {
  const isCommand = !text;
  return el(
    "div.remark",
    el("dt", withCode(label)),
    el("dd", withCode(text), code.length > 0 && el("pre", { tabindex: 0 }, code.join(isCommand ? " " : "\n"))),
  );
}

function findingCard(finding, selection) {
  const MOST_OPS = 3;
  const { rows } = finding;
  const select = () => selection.toggle(finding, finding.id, rows);
  const button = el("button", { "aria-pressed": false }, `Select ${countOf(rows.length, "op")}`);
  const opLink = (row) => {
    const link = linkTo("ops", row.title, () => {
      if (selection.owner !== finding) select();
      selection.focus(row);
    });
    const facts = [row.device, formatMs(row.ms), shapesOf(row), row.source];
    return el("li", link, el("span", joined(facts, "  ·  ")));
  };
  const card = el(
    `article.finding.${finding.severity}`,
    el(
      "div.title",
      el("span.severity", finding.severity),
      el("h3", finding.id),
      finding.tags.map((tag) => el("span.status", tag)),
      el("span.cost", finding.cost, finding.cost && basisTag(finding.basis)),
      rows.length > 0 && button,
    ),
    el("p", withCode(finding.message)),
    rows.length > 0 && el("ul.examples", rows.slice(0, MOST_OPS).map(opLink)),
    el("dl.remarks", finding.remarks.map(remarkView)),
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
