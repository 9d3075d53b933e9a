// What every view marks: a named set of rows, and the one row that is looked at.
class Selection {
  owner = null; // the finding, bar or frame that chose the set
  name = "";
  rows = new Set();
  current = null;
  #sides = new Set();
  #watchers = [];

  // `watcher` is told whether the set changed, or only the current row.
  watch(watcher) {
    this.#watchers.push(watcher);
  }

  // Choosing the same thing again clears it.
  toggle(owner, name, rows) {
    if (owner === this.owner || rows.length === 0) return this.clear();
    Object.assign(this, { owner, name, rows: new Set(rows), current: costliest(rows) });
    this.#tell(true);
  }

  clear() {
    Object.assign(this, { owner: null, name: "", rows: new Set() });
    this.#tell(true);
  }

  focus(row) {
    if (!row) return;
    this.current = row;
    this.#tell(false);
  }

  // To the row that is `by` places on in `side`.
  step(side, by) {
    this.focus(side.rows[this.current?.side === side ? this.current.index + by : 0]);
  }

  fades(row) {
    return this.rows.size > 0 && !this.rows.has(row);
  }

  touches(side) {
    return this.#sides.has(side);
  }

  #tell(isNewSet) {
    if (isNewSet) this.#sides = new Set([...this.rows].map((row) => row.side));
    for (const watcher of this.#watchers) watcher(isNewSet);
  }
}
