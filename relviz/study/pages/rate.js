import { $, make, requestJson, screen, some } from "./common.js";
import { Outbox } from "./outbox.js";
import { Slide } from "./slide.js";

const AHEAD = 2;
const RETRY_MS = 3000;
const address = location.pathname;
const outbox = new Outbox(address, showSaving);

let session;
let position = 0; // One past the last item, once all are answered.
let active = 0; // The criterion that a digit rates.
// Items by position. `ratings` and `comment` are the rater's draft, and `sent` is the answer last handed in.
// `ratings` is null before any choice, and empty for "can't tell".
const items = new Map();
const loading = new Set();
const slides = new Map();

const total = () => session.answered.length;
const firstOpen = (from = 0) => {
  const open = session.answered.indexOf(false, from);
  return open < 0 ? (from ? firstOpen() : total()) : open;
};
const answerOf = (item) => ({ ratings: item.ratings, comment: item.comment.trim() });
const isSkipped = (item) => item.ratings !== null && !Object.keys(item.ratings).length;
const isComplete = (item) => isSkipped(item) || item.criteria.every((key) => item.ratings?.[key]);

async function load(at) {
  if (at < 0 || at >= total() || loading.has(at)) return;
  if (!items.has(at)) {
    loading.add(at);
    try {
      const item = await requestJson(`${address}/items/${at}`);
      item.comment ??= "";
      items.set(at, { ...item, sent: JSON.stringify(answerOf(item)) });
    } catch (error) {
      if (at === position) $("#stage").replaceChildren(make("p", { className: "error" }, `${error.message} Trying again…`));
      setTimeout(() => at === position && load(at), RETRY_MS);
      return;
    } finally {
      loading.delete(at);
    }
  }
  if (slides.has(at)) return;
  slides.set(at, new Slide(items.get(at), `${address}/media/${items.get(at).file}`));
  if (at === position) showItem();
}

function go(to) {
  slides.get(position)?.stop();
  position = to;
  if (position === total()) return showSaving();
  screen("rating");
  scrollTo(0, 0);
  for (const [at, slide] of slides) {
    if (at >= position - 1 && at <= position + AHEAD && !slide.failed) continue;
    slide.dispose();
    slides.delete(at);
  }
  showItem();
  for (let at = position; at <= position + AHEAD; at++) load(at);
}

function showItem() {
  const [item, slide] = [items.get(position), slides.get(position)];
  $("#position").textContent = `${position + 1} of ${total()}`;
  $("#stage").replaceChildren(slide?.element ?? "");
  $("#comment").value = item?.comment ?? "";
  $("#criteria").replaceChildren(...(item?.criteria ?? []).map(criterionOf));
  const chip = (role) => make("span", { className: `chip ${role}` }, item[role]);
  $("#triplet").replaceChildren(...(item ? [chip("subject"), ` ${item.predicate} `, chip("object")] : ["…"]));
  if (item) $("#controls").dataset.kind = item.kind;
  activate(0);
}

function criterionOf(key, index) {
  const { title, question, low, high } = session.criteria.find((criterion) => criterion.key === key);
  const choices = [1, 2, 3, 4, 5].map((value) =>
    make("button", { role: "radio", tabIndex: -1, value, onclick: () => rate(index, value) }, value),
  );
  return make(
    "div",
    { className: "criterion", role: "radiogroup", ariaLabel: title, tabIndex: 0, onfocus: () => activate(index) },
    make("h2", {}, title),
    make("p", { className: "soft" }, question),
    make("div", { className: "scale" }, ...choices),
    make("div", { className: "row spread" }, make("small", {}, low), make("small", {}, high)),
  );
}

function activate(index) {
  const groups = $("#criteria").children;
  active = Math.max(0, Math.min(index, groups.length - 1));
  groups[active]?.focus({ preventScroll: true });
  showAnswer();
}

function showAnswer() {
  const item = items.get(position);
  [...$("#criteria").children].forEach((group, index) => {
    group.classList.toggle("active", index === active);
    for (const choice of group.querySelectorAll("button")) {
      choice.ariaChecked = item?.ratings?.[item.criteria[index]] === Number(choice.value);
    }
  });
  // While saving fails, a rater cannot pile up more work that may be lost.
  const blocked = !item || Boolean(outbox.failure);
  $("#back").disabled = position === 0;
  $("#skip").disabled = blocked;
  $("#skip").ariaPressed = Boolean(item) && isSkipped(item);
  $("#next").disabled = blocked || !isComplete(item);
}

function showSaving() {
  const unsaved = outbox.waiting.size;
  const state = outbox.failure ? "failed" : unsaved ? "saving" : "saved";
  $("#saving").dataset.state = state;
  $("#saving").textContent = { failed: "Not saved", saving: "Saving…", saved: "✓ Saved" }[state];
  $("#failure").hidden = !outbox.failure;
  $("#failure span").textContent =
    `${some(unsaved, "answer")} not saved. ${outbox.failure} Keep this page open: it goes on trying.`;
  showProgress();
  if (position === total() && !unsaved) {
    screen("finished");
    $("#review").focus();
  } else if (position < total()) showAnswer();
}

function showProgress() {
  const confirmed = session.answered.filter((answered, at) => answered && !outbox.waiting.has(at)).length;
  $("#progress").value = confirmed / total();
  $("#standing").textContent = `${confirmed} of ${total()} answered`;
  $("#start").textContent = confirmed ? "Continue" : "Start";
}

function rate(index, value) {
  const item = items.get(position);
  if (!item) return;
  item.ratings = { ...item.ratings, [item.criteria[index]]: value };
  activate(index + 1);
}

/** Hand in the draft if it is complete and has changed. */
function handIn() {
  const item = items.get(position);
  if (!item || !isComplete(item) || item.sent === JSON.stringify(answerOf(item))) return;
  item.sent = JSON.stringify(answerOf(item));
  session.answered[position] = true;
  outbox.add(position, answerOf(item));
}

function next() {
  if ($("#next").disabled || position === total()) return;
  handIn();
  go(position + 1 < total() ? position + 1 : firstOpen());
}

function skip() {
  if ($("#skip").disabled || position === total()) return;
  items.get(position).ratings = {};
  showAnswer();
  next();
}

function back() {
  if (position === 0) return;
  handIn();
  go(position - 1);
}

function toggle(mode) {
  const slide = slides.get(position);
  if (slide) slide[mode] = !slide[mode];
  activate(active);
}

function help() {
  slides.get(position)?.stop();
  screen("welcome");
  $("#start").focus({ preventScroll: true });
}

function animate() {
  requestAnimationFrame(animate);
  const slide = slides.get(position);
  if (!slide || $("#rating").hidden) return;
  $("#playhead").value = slide.tick();
  const labels = { "#pause span": slide.paused ? "Play" : "Pause", "#whole span": slide.whole ? "Its part" : "Whole clip" };
  for (const [selector, label] of Object.entries(labels)) {
    if ($(selector).textContent !== label) $(selector).textContent = label;
  }
  if (slide.failed && !$("#stage .error")) {
    const again = make("button", { onclick: () => go(position) }, "Try again");
    $("#stage").append(make("p", { className: "error" }, "This could not be loaded. ", again));
  }
}

const KEYS = {
  enter: next,
  arrowright: next,
  arrowleft: back,
  arrowup: () => activate(active - 1),
  arrowdown: () => activate(active + 1),
  s: skip,
  c: () => $("#comment").focus(),
  " ": () => toggle("paused"),
  w: () => toggle("whole"),
  "?": help,
};

function onKey(event) {
  if ($("#rating").hidden || event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const key = event.key.toLowerCase();
  let action = KEYS[key];
  // By its place too, since some keyboards need Shift for a digit.
  const digit = /^[1-5]$/.exec(key)?.[0] ?? /^Digit([1-5])$/.exec(event.code)?.[1];
  if (digit) action = () => rate(active, Number(digit));
  if (event.target === $("#comment")) {
    const leave = () => activate(active);
    action = { escape: leave, enter: !event.shiftKey && ($("#next").disabled ? leave : next) }[key];
  } else if (event.target.matches("button") && (key === "enter" || key === " ")) return;
  if (!action) return;
  event.preventDefault();
  if (!event.repeat) action();
}

async function begin() {
  session = await requestJson(`${address}/session`);
  $("#name").textContent = session.name;
  $("#comment").maxLength = session.comment_limit;
  for (const { title, question, novel_only } of session.criteria) {
    const when = novel_only ? " (asked for some statements only)" : "";
    $("#questions").append(make("li", {}, make("strong", {}, title), `${when}: ${question}`));
  }
  // The second click of a double click would otherwise land on the following item.
  const once = (action) => (event) => event.detail < 2 && action();
  $("#next").onclick = once(next);
  $("#skip").onclick = once(skip);
  $("#back").onclick = back;
  $("#start").onclick = () => go(position);
  $("#review").onclick = back;
  $("#help").onclick = help;
  $("#retry").onclick = () => outbox.send();
  $("#pause").onclick = () => toggle("paused");
  $("#whole").onclick = () => toggle("whole");
  $("#comment").oninput = ({ target }) => items.has(position) && (items.get(position).comment = target.value);
  addEventListener("keydown", onKey);
  position = firstOpen();
  showProgress();
  if (position === total()) showSaving();
  else help();
  load(position);
  animate();
}

begin().catch((error) => {
  $("#problem p").textContent = error.message;
  screen("problem");
});
