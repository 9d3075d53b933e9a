// Small parts of the page. Text from a model only ever becomes a text node.

// el("p.note", {id: "x", onclick}, "text", child). Children that are false or empty are left out.
function el(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.classList.add(...classes);
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift())) {
      if (name.startsWith("on")) node[name] = value;
      else if (name === "style") Object.assign(node.style, value);
      else node.setAttribute(name, value);
    }
  }
  node.append(...children.flat(2).filter(Boolean));
  return node;
}

// The words of a finding put code between backticks.
const withCode = (text) =>
  text.split(/`([^`]+)`/).map((piece, i) => (i % 2 ? el("code", piece) : piece));

const basisTag = (basis) => basis && el("span.basis", basis);
const swatch = (colour) => el("span.swatch", { style: { background: colour } });
const legend = (entries) =>
  el("ul.legend", entries.map(({ name, colour }) => el("li", swatch(colour), name)));

function section(id, title, tools, ...body) {
  const heading = el("div.heading", el("h2", title), el("div.tools", tools));
  return el("section", { id, tabindex: -1 }, heading, ...body);
}

// Scrolls by script, since in a notebook's frame a fragment would load the notebook's own address.
function linkTo(id, text, action) {
  const onclick = (event) => {
    event.preventDefault();
    event.stopPropagation();
    action?.();
    const target = document.getElementById(id);
    target.scrollIntoView();
    target.focus({ preventScroll: true });
  };
  return el("a", { href: `#${id}`, onclick }, text);
}

// The line above one side's drawing.
function sideCaption(side, text, basis) {
  return el("p.caption", side.label && el("strong", side.label), text, basisTag(basis));
}

// Buttons of which one is pressed. `node.show(index)` presses one without calling `choose`.
function choice(label, names, choose) {
  const node = el("div.choice", { role: "group", "aria-label": label });
  node.show = (chosen) =>
    [...node.children].forEach((button, i) => button.setAttribute("aria-pressed", i === chosen));
  names.forEach((name, i) =>
    node.append(el("button", { onclick: () => (node.show(i), choose(i)) }, name))
  );
  node.show(0);
  return node;
}

const themeColour = (name) =>
  getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

// Runs the action that `actions` has for the key, if any.
function onKeys(actions) {
  return (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || !actions[event.key]) return;
    event.preventDefault();
    actions[event.key]();
  };
}
