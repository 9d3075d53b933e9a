// Unpacks what side_data.cpp wrote.

// A row reads its cells from the columns as they are asked for, so a long table costs little.
function rowsOf(columns) {
  class Row {
    constructor(index) {
      this.index = index;
    }
  }
  const define = (group, value) => {
    for (const [name, cells] of Object.entries(group ?? {})) {
      Object.defineProperty(Row.prototype, name, {
        get() {
          return value(cells[cells.length > 1 ? this.index : 0]);
        },
      });
    }
  };
  define(columns?.words, (place) => columns.texts[place]);
  define(columns?.numbers, (number) => number);
  return d3.range(columns?.count ?? 0).map((index) => new Row(index));
}

// Words go under the verdict until the first finding or chart; details follow the charts.
function sortBlocks({ body, closing, sides, parts }) {
  const sorted = { opening: [], findings: [], totals: [] };
  const take = (block, isDetail) => {
    if (block.kind === "card") {
      const rows = sides[block.side]?.rows ?? [];
      sorted.findings.push({ ...block, rows: block.rows.flatMap((index) => rows[index] ?? []) });
    } else sorted[isDetail ? "totals" : "opening"].push(block);
  };
  for (const block of body) {
    const isLate = parts.length === 0 && sorted.findings.length + sorted.totals.length > 0;
    take(block, block.kind === "chart" || isLate);
  }
  for (const block of closing) take(block, false);
  return sorted;
}

function readReport(report) {
  const colours = new Map();
  for (const side of report.sides) {
    side.rows = rowsOf(side.rows);
    side.noun = side.isSampled ? "function" : "op";
    side.hasShares = side.rows.some((row) => row.share > 0);
    side.hasTimes = side.rows.some((row) => row.ms > 0);
    for (const { name, colour } of side.devices ?? []) {
      if (!colours.has(name)) colours.set(name, colour);
    }
    for (const row of side.rows) row.readers = [];
    for (const row of side.rows) {
      row.side = side;
      row.colour = colours.get(row.device);
      row.title = side.isSampled ? row.type : `#${row.index} ${row.type}`;
      row.sources = (row.sourceRows ?? []).map((index) => side.rows[index]);
      for (const source of row.sources) source.readers.push(row);
    }
  }
  Object.assign(report, sortBlocks(report));
  const parts = report.parts.map(readReport);
  const shared = report.findings.map((card) => ({ ...card, tags: [...card.tags, "whole file"] }));
  const rank = ({ severity }) => ["high", "medium", "low", "note"].indexOf(severity);
  for (const part of shared.length > 0 ? parts : []) {
    part.findings = [...part.findings, ...shared].sort((a, b) => rank(a) - rank(b));
  }
  return Object.assign(report, { colours, parts });
}

function costOf(row) {
  const cost = joined([formatMs(row.ms), formatShare(row.share)]);
  return cost && `${cost}, ${row.basis ?? row.side.basis}`;
}

const shapesOf = (row) => joined([row.inputs, row.outputs], " → ");
const describeRow = (
  row,
) => [row.title, joined([row.device, costOf(row)]), row.outputs, row.reason];
const costliest = (rows) =>
  rows.reduce((best, row) => (row.share > best.share ? row : best), rows[0]);
