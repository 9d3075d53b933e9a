const FADED = 0.22;
const PLOT_FONT = "12px system-ui, sans-serif";

// A canvas whose x axis zooms and pans, with a tooltip. A view gives it:
//   label, height, extent()    the x axis runs from 0 to the extent
//   draw(context, x, width)    x is the zoomed scale
//   at(value, y)               the thing under the pointer, if any
//   describe(thing)            the lines of its tooltip
// and, if it has them: left (a margin), tick(value), click(thing), doubleClick(thing), keys.
class Plot {
  constructor(view) {
    this.view = { left: 0, ...view };
    this.canvas = el("canvas", { tabindex: 0, role: "img", "aria-label": view.label });
    this.tip = el("div.tip", { hidden: "" });
    this.node = el("div.plot", this.canvas, this.tip);
    this.axis = view.tick && d3.select(this.node).append("svg").attr("class", "axis");
    this.zoom = d3
      .zoom()
      .scaleExtent([1, 1e6])
      .filter(() => (d3.event.type === "wheel" ? d3.event.ctrlKey : !d3.event.button))
      .on("zoom", () => this.draw());
    d3.select(this.canvas).call(this.zoom).on("dblclick.zoom", null).style("touch-action", "pan-y");
    this.canvas.style.height = `${view.height}px`;
    this.#listen();
    new ResizeObserver(() => this.#paint()).observe(this.node);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.draw());
  }

  // Once for each frame, however often it is asked.
  draw() {
    if (!this.x) return; // it has no size yet, and is painted when it gets one
    this.frame ??= requestAnimationFrame(() => {
      this.frame = null;
      this.#paint();
    });
  }

  #paint() {
    const { left, height, tick } = this.view;
    const width = this.canvas.clientWidth;
    if (width <= left) return;
    const area = [
      [left, 0],
      [width, height],
    ];
    this.zoom.extent(area).translateExtent(area);
    this.whole = d3.scaleLinear([0, this.view.extent() || 1], [left, width]);
    this.x = d3.zoomTransform(this.canvas).rescaleX(this.whole);
    this.canvas.width = width * devicePixelRatio;
    this.canvas.height = height * devicePixelRatio;
    const context = this.canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(context, { font: PLOT_FONT, textBaseline: "middle" });
    context.save();
    context.rect(left, 0, width, height);
    context.clip();
    this.view.draw(context, this.x, width);
    context.restore();
    context.fillStyle = themeColour("faint");
    this.view.drawMargin?.(context);
    if (!tick) return;
    const ticks = this.x
      .ticks(Math.max(2, (width - left) / 130))
      .filter((value) => tick(value) && this.x(value) < width - 44);
    this.axis.call(d3.axisBottom(this.x).tickValues(ticks).tickFormat(tick).tickSizeOuter(0));
    this.axis.attr("text-anchor", "start").attr("font-size", null).attr("font-family", null);
  }

  zoomBy(factor) {
    d3.select(this.canvas).call(this.zoom.scaleBy, factor);
  }

  zoomTo(from, to) {
    if (!this.whole) return;
    const scale = (this.view.extent() || 1) / (to - from || 1);
    const transform = d3.zoomIdentity.translate(this.view.left - scale * this.whole(from), 0);
    d3.select(this.canvas).call(this.zoom.transform, transform.scale(scale));
  }

  reset() {
    d3.select(this.canvas).call(this.zoom.transform, d3.zoomIdentity);
  }

  // Draws again, panned so that `value` is in sight.
  reveal(value) {
    const [from, to] = this.x?.domain() ?? [];
    if (value < from || value > to) {
      d3.select(this.canvas).call(this.zoom.translateTo, this.whole(value), 0);
    } else this.draw();
  }

  showTip(thing, x, y) {
    this.tip.hidden = !thing;
    if (!thing) return;
    this.tip.replaceChildren(
      ...this.view.describe(thing).flatMap((line) => (line ? el("div", line) : [])),
    );
    this.tip.style.left = "0";
    const room = this.node.clientWidth - this.tip.offsetWidth;
    Object.assign(this.tip.style, {
      left: `${Math.max(0, Math.min(x + 12, room))}px`,
      top: `${y + 16}px`,
    });
  }

  #listen() {
    const { canvas, view } = this;
    const under = ({ offsetX, offsetY }) =>
      offsetX >= view.left && view.at(this.x.invert(offsetX), offsetY);
    const withThing = (action) => (event) => {
      const thing = under(event);
      if (thing) action?.(thing);
    };
    canvas.onpointermove = (event) => this.showTip(under(event), event.offsetX, event.offsetY);
    canvas.onpointerleave = canvas.onblur = () => this.showTip(null);
    canvas.onclick = withThing(view.click);
    canvas.ondblclick = withThing(view.doubleClick);
    canvas.onkeydown = onKeys({
      "+": () => this.zoomBy(2),
      "=": () => this.zoomBy(2),
      "-": () => this.zoomBy(0.5),
      0: () => this.reset(),
      ...view.keys,
    });
  }
}

// `plots()` gives the plots that the buttons act on.
function zoomButtons(plots) {
  const button = (text, label, action) =>
    el(
      "button",
      { "aria-label": label, title: label, onclick: () => plots().forEach(action) },
      text,
    );
  return el(
    "div.choice",
    button("−", "Zoom out", (plot) => plot.zoomBy(0.5)),
    button("+", "Zoom in", (plot) => plot.zoomBy(2)),
    button("Fit", "Fit the whole", (plot) => plot.reset()),
  );
}

// Writes as much of `text` as fits, in black or white as the fill needs.
function drawLabel(context, text, fill, from, to, y) {
  const room = to - from - 8;
  if (room < Math.min(34, 8 * text.length)) return;
  const fitting = Math.floor((text.length * room) / context.measureText(text).width);
  const isFaded = context.globalAlpha < 1;
  context.save();
  context.fillStyle = isFaded ? themeColour("faint") : d3.lab(fill).l < 52 ? "#fff" : "#000";
  context.globalAlpha = 1;
  context.fillText(
    fitting < text.length ? `${text.slice(0, fitting - 1)}…` : text,
    from + 4,
    y,
    room,
  );
  context.restore();
}

const tickOfOp = (index) => (Number.isInteger(index) ? `#${index}` : "");
const keysAlong = (side, selection) => ({
  ArrowLeft: () => selection.step(side, -1),
  ArrowRight: () => selection.step(side, 1),
  Home: () => selection.focus(side.rows[0]),
  End: () => selection.focus(side.rows.at(-1)),
});
