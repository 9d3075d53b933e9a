// The paragraphs, code, tables and figures of a description; see report/description.h.

function paragraphView({ text, tone }) {
  return el(`p.said.${tone}`, withCode(text));
}

function codeView({ lead, lines }) {
  return el("div.code", lead && el("p", withCode(lead)), el("pre", { tabindex: 0 }, lines.join("\n")));
}

function figuresView({ items }) {
  const figure = ({ name, values, basis, remark }) =>
    el(
      "div",
      el("dt", name, basisTag(basis)),
      el("dd", values.join(" → "), remark && el("small", remark)),
    );
  return items.length > 0 && el("dl.figures", items.map(figure));
}

const cellView = (tag, alignment) => (text, i) =>
  el(alignment[i] === "r" ? `${tag}.number` : tag, text.replaceAll(" -> ", " → "));

function tableView({ title, header, rows, alignment, lead, caption }) {
  const table = el(
    "table",
    header.length > 0 && el("thead", el("tr", header.map(cellView("th", alignment)))),
    el("tbody", rows.map((row) => el("tr", row.map(cellView("td", alignment))))),
  );
  return (rows.length > 0 || lead) && el(
    "figure.summary",
    lead && el("p", withCode(lead)),
    rows.length > 0 && el("div", { role: "region", "aria-label": title || lead, tabindex: 0 }, table),
    caption && el("figcaption", withCode(caption)),
  );
}

function blockView(block) {
  const views = {
    paragraph: paragraphView,
    heading: () => false, // the page has sections of its own
    code: codeView,
    figures: figuresView,
    scatter: scatterView,
    table: tableView,
  };
  return views[block.kind](block);
}
