// The table of ops or functions. Only the rows in sight are elements.

const ROW_HEIGHT = 28;

function columnsFor(side) {
  const number = (key, title, format, rank) => ({ key, title, format, rank, isNumber: true });
  // A narrow table drops the columns of the highest rank first.
  const columns = [
    !side.isSampled && number("index", "#", String, 0),
    { key: "type", title: side.isSampled ? "Function" : "Type", rank: 0 },
    { key: "device", title: side.isSampled ? "Class" : "Device", rank: 0 },
    side.hasTimes && number("ms", "Time", formatMs, 0),
    side.hasShares && number("share", "Share", formatShare, side.hasTimes ? 1 : 0),
    number("flops", "Flops", formatCount, 2),
    number("bytes", "Bytes", formatBytes, 3),
    { key: "outputs", title: "Result", rank: 2 },
    { key: "module", title: side.isSampled ? "Library" : "Module", rank: 1 },
  ];
  const isKnown = (key) => side.rows.some((row) => row[key] != null && row[key] !== "");
  return columns.filter((column) => column && isKnown(column.key));
}

function matches(row, words) {
  const { title, name, device, inputs, outputs, module, source, reason } = row;
  row.searched ??= joined([title, name, device, inputs, outputs, module, source, reason], " ");
  const text = row.searched.toLowerCase();
  return words.every((word) => text.includes(word));
}

class RowTable {
  constructor(side, selection) {
    this.selection = selection;
    this.search = el("input", { type: "search", placeholder: "Search", "aria-label": "Search" });
    this.onlySelected = el("input", { type: "checkbox" });
    this.count = el("p.caption");
    this.head = el("div.row.head", { role: "row", "aria-rowindex": 1 });
    this.body = el("div.body", { role: "rowgroup" });
    this.node = el("div.table", { role: "grid", tabindex: 0, "aria-label": `${side.noun}s` });
    this.node.append(this.head, this.body);
    this.search.oninput = this.onlySelected.onchange = () => this.list();
    this.node.onscroll = () => this.draw();
    const move = (by) => () => {
      const place = this.rows.indexOf(selection.current) + by;
      selection.focus(this.rows[Math.max(0, Math.min(place, this.rows.length - 1))]);
    };
    this.node.onkeydown = onKeys({
      ArrowDown: move(1),
      ArrowUp: move(-1),
      PageDown: move(15),
      PageUp: move(-15),
      Home: move(-Infinity),
      End: move(Infinity),
    });
    selection.watch((isNewSet) => this.follow(isNewSet));
    new ResizeObserver(() => this.draw()).observe(this.node);
    this.sort = side.hasShares ? { key: "share", sign: -1 } : { key: "index", sign: 1 };
    this.show(side);
  }

  show(side) {
    this.side = side;
    this.columns = columnsFor(side);
    this.head.replaceChildren(
      ...this.columns.map((column) =>
        this.cell(
          column,
          "columnheader",
          el("button", { onclick: () => this.sortBy(column) }, column.title),
        )
      ),
    );
    this.list();
  }

  sortBy({ key, isNumber }) {
    const first = isNumber && key !== "index" ? -1 : 1;
    this.sort = { key, sign: this.sort.key === key ? -this.sort.sign : first };
    this.list();
  }

  follow(isNewSet) {
    const { current, rows } = this.selection;
    if (isNewSet) this.search.value = "";
    if (isNewSet) this.onlySelected.checked = rows.size > 0;
    if (current.side !== this.side) this.show(current.side);
    else if (isNewSet) this.list();
    const place = this.rows.indexOf(current);
    if (place >= 0) {
      const lowest = (place + 2) * ROW_HEIGHT - this.node.clientHeight;
      this.node.scrollTop = Math.min(Math.max(this.node.scrollTop, lowest), place * ROW_HEIGHT);
    }
    this.draw();
  }

  list() {
    const { side, selection } = this;
    const { key, sign } = this.sort;
    const words = this.search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const isListed = (row) =>
      !(this.onlySelected.checked && selection.fades(row)) &&
      (!words.length || matches(row, words));
    this.rows = side.rows
      .filter(isListed)
      .sort((a, b) => sign * d3.ascending(a[key] ?? -1, b[key] ?? -1));
    this.onlySelected.disabled = selection.rows.size === 0;
    const of = this.rows.length < side.rows.length
      ? `${this.rows.length.toLocaleString("en")} of `
      : "";
    const share = side.hasShares && formatShare(d3.sum(this.rows, (row) => row.share));
    const text = joined([
      of + countOf(side.rows.length, side.noun),
      share && `${share} of the time`,
    ]);
    this.count.replaceChildren(text, basisTag(side.basis));
    this.columns.forEach((column, i) => {
      const order = column.key !== key ? "none" : sign > 0 ? "ascending" : "descending";
      this.head.children[i].setAttribute("aria-sort", order);
    });
    this.node.setAttribute("aria-rowcount", this.rows.length + 1);
    this.body.style.height = `${this.rows.length * ROW_HEIGHT}px`;
    this.node.scrollTop = 0;
    this.draw();
  }

  draw() {
    const SPARE = 5;
    const first = Math.max(0, Math.floor(this.node.scrollTop / ROW_HEIGHT) - SPARE);
    const count = Math.ceil(this.node.clientHeight / ROW_HEIGHT) + 2 * SPARE;
    this.node.removeAttribute("aria-activedescendant");
    this.body.replaceChildren(
      ...this.rows.slice(first, first + count).map((row, i) => this.line(row, first + i)),
    );
  }

  line(row, place) {
    const cells = this.columns.map((column) => {
      const text = column.format ? column.format(row[column.key]) : row[column.key];
      const cell = this.cell(
        column,
        "gridcell",
        column.key === "device" && swatch(row.colour),
        column.key === "module" ? el("bdi", text) : text,
      );
      return Object.assign(cell, { title: column.isNumber ? "" : text });
    });
    const line = el("div.row", {
      role: "row",
      "aria-rowindex": place + 2,
      "aria-selected": this.selection.rows.has(row),
      style: { top: `${place * ROW_HEIGHT}px` },
      onclick: () => this.selection.focus(row),
    });
    line.append(...cells);
    if (row === this.selection.current) {
      this.node.setAttribute("aria-activedescendant", line.id = "current-row");
    }
    return line;
  }

  cell({ key, rank, isNumber }, role, ...children) {
    return el(`div.${key}.rank${rank}${isNumber ? ".number" : ""}`, { role }, ...children);
  }
}

function opsView(report, selection) {
  const sides = report.sides.filter((side) => side.rows.length > 0);
  if (sides.length === 0) return false;
  const [{ isSampled }] = sides;
  const table = new RowTable(sides[0], selection);
  const choose = (index) => {
    const { rows } = sides[index];
    const chosen = rows.filter((row) => !selection.fades(row));
    if (chosen.length === 0) selection.clear();
    selection.focus(costliest(chosen.length > 0 ? chosen : rows));
  };
  const sideChoice = sides.length > 1 && choice("Side", sides.map((side) => side.label), choose);
  if (sideChoice) selection.watch(() => sideChoice.show(sides.indexOf(selection.current.side)));
  return section(
    "ops",
    isSampled ? "Functions" : "Ops",
    [sideChoice, el("label", table.onlySelected, "Only selected"), table.search],
    table.count,
    el(isSampled ? "div.sampled" : "div.inspected", table.node, !isSampled && inspector(selection)),
  );
}
