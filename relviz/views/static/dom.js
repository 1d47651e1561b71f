// Building blocks. Every text reaches the page as a text node, so users' words can never become markup.

/** An element from "tag.class.class", its attributes (on* are listeners) and its children. */
function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const drawn = ["svg", "path"].includes(tag);
  const element = drawn ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, ...children);
}

function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

const ICONS = {
  play: "M8 5v14l11-7z",
  pause: "M8 5v14M16 5v14",
  expand: "M4 9V4h5M20 9V4h-5M4 15v5h5M20 15v5h-5",
  download: "M12 4v11M7 11l5 5 5-5M5 20h14",
  upload: "M12 16V5M7 9l5-5 5 5M5 20h14",
  camera: "M3 7h12v10H3zM15 11l6-3v8l-6-3",
  plus: "M12 6v12M6 12h12",
  minus: "M6 12h12",
  check: "M5 13l4 4L19 7",
  close: "M6 6l12 12M18 6L6 18",
};
const icon = (name) => h("svg.rv-icon", { viewBox: "0 0 24 24", "aria-hidden": "true" }, h("path", { d: ICONS[name] }));
const iconButton = (name, label, onclick) => h("button.rv-plain", { title: label, "aria-label": label, onclick }, icon(name));

/** A button that puts `element` on the whole screen and back, where the browser allows that. */
function enlarger(element) {
  const toggle = () => (document.fullscreenElement ? document.exitFullscreen() : element.requestFullscreen());
  return document.fullscreenEnabled && iconButton("expand", "Full screen", toggle);
}

const FONT = '"IBM Plex Sans", system-ui, sans-serif'; // The app serves the first, and a report does without it.

const percent = (score) => (score > 0 && score < 0.005 ? "<1%" : `${Math.round(score * 100)}%`);
const clamp = (value, low, high) => Math.max(low, Math.min(value, high));
const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

function clock(seconds) {
  const tenths = Math.round(seconds * 10);
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

/** The colour that the stylesheet gives a variable right now, for libraries that draw on their own. */
const themed = (element, name) => getComputedStyle(element).getPropertyValue(`--rv-${name}`).trim();

/** Buttons of which one is pressed. `onchange` gets its index. */
function segments(labels, pressed, onchange) {
  const buttons = labels.map((label, index) =>
    h("button", { "aria-pressed": String(index === pressed), onclick: () => press(index) }, label),
  );
  function press(chosen) {
    buttons.forEach((button, index) => button.setAttribute("aria-pressed", index === chosen));
    onchange(chosen);
  }
  return h("div.rv-segments", { role: "group" }, buttons);
}

/** A long list, drawn a page at a time. */
function paged(parent, items, draw, size = 60) {
  let count = 0;
  const more = h("button.rv-more", { onclick: extend });
  function extend() {
    parent.append(...items.slice(count, (count += size)).map(draw));
    more.textContent = `Show more (${items.length - count} left)`;
    more.hidden = count >= items.length;
  }
  extend();
  return more;
}
