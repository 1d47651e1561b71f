import { Answers, isFinished, isSkipped } from "./answers.js";
import { $, ask, make, requestJson, screen, plural } from "./common.js";
import { Slide } from "./slide.js";

const AHEAD = 2;
const RETRY_MS = 3000;
const address = location.pathname;
const answers = new Answers(address, { onChange: show, onNews: () => ($("#news").hidden = false), preferMine });

let session;
let position = 0; // One past the last item, once all are answered.
let started = false;
let active = 0; // The criterion that a digit rates.
// All by position.
const items = new Map();
const slides = new Map();
const loading = new Set();
const ratingsBeforeSkip = new Map();

const total = () => session.answered.length;
const positions = () => [...session.answered.keys()];
const firstOpen = () => positions().find((at) => !isFinished(answers.get(at))) ?? total();
const unrated = () => Object.fromEntries(items.get(position).criteria.map((key) => [key, null]));
const current = () => answers.get(position) ?? { ratings: unrated(), comment: "" };

function stateOf(answer) {
  if (isFinished(answer)) return isSkipped(answer) ? "can't tell" : "rated";
  return answer && (answer.comment || Object.values(answer.ratings).some(Boolean)) ? "unfinished" : "unanswered";
}

function preferMine(at, mine, theirs) {
  const inWords = (answer) => {
    const ratings = Object.values(answer?.ratings ?? {}).map((rating) => rating ?? "–");
    return `${ratings.join(", ") || stateOf(answer)}${answer?.comment ? `, “${answer.comment}”` : ""}`;
  };
  return ask({
    title: `You answered statement ${at + 1} in another tab or on another device`,
    lines: [`There: ${inWords(theirs)}`, `Here: ${inWords(mine)}`],
    decline: "Keep that answer",
    confirm: "Replace it with this one",
  });
}

async function load(at) {
  if (at < 0 || at >= total() || loading.has(at)) return;
  if (!items.has(at)) {
    loading.add(at);
    try {
      items.set(at, await requestJson(`${address}/items/${at}`));
    } catch (error) {
      if (at === position) $("#stage").replaceChildren(make("p", { className: "error" }, `${error.message} Trying again…`));
      setTimeout(() => at === position && load(at), RETRY_MS);
      return;
    } finally {
      loading.delete(at);
    }
  }
  if (slides.has(at)) return;
  slides.set(at, new Slide(items.get(at), `${address}/media/${items.get(at).file}`, show));
  if (at === position) showItem();
}

function go(to) {
  slides.get(position)?.stop();
  position = to;
  started = true;
  $("#news").hidden = true;
  if (position === total()) return show();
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
  show();
}

/** Bring the page in line with the answers. */
function show() {
  showSaving();
  if (position < total()) return showAnswer();
  for (const control of document.querySelectorAll("#comment, .scale button")) control.disabled = true;
  // The end is announced only while every answer is finished and saved.
  if (firstOpen() < total()) go(firstOpen());
  else if (!answers.unsaved.size && $("#finished").hidden) {
    screen("finished");
    $("#review").focus();
  }
}

function showAnswer() {
  const [item, slide, answer] = [items.get(position), slides.get(position), answers.get(position)];
  [...$("#criteria").children].forEach((group, index) => {
    group.classList.toggle("active", index === active);
    for (const choice of group.querySelectorAll("button")) {
      choice.ariaChecked = answer?.ratings[item?.criteria[index]] === Number(choice.value);
      choice.disabled = !slide?.loaded;
    }
  });
  // The server trims a comment, which must not take away a space that was just typed.
  if ($("#comment").value.trim() !== (answer?.comment.trim() ?? "")) $("#comment").value = answer?.comment ?? "";
  $("#comment").disabled = !item;
  // While saving fails, a rater cannot pile up more work that may be lost.
  $("#position").disabled = Boolean(answers.failure);
  $("#skip").disabled = Boolean(answers.failure) || !item;
  $("#next").disabled = Boolean(answers.failure) || !isFinished(answer);
  $("#back").disabled = position === 0;
  $("#skip").ariaPressed = isSkipped(answer);
  $("#skip span").textContent = isSkipped(answer) ? "Undo can't tell" : "Can't tell";
  if (slide) showStatusOf(slide);
}

function showStatusOf(slide) {
  const status = slide.loaded ? "" : slide.failed ? "error" : "note";
  if (status === ($("#stage > p")?.className ?? "")) return;
  $("#stage > p")?.remove();
  const again = make("button", { onclick: () => go(position) }, "Try again");
  const content = slide.failed ? ["This did not load, so it cannot be rated. ", again] : ["Loading…"];
  if (status) $("#stage").append(make("p", { className: status }, ...content));
}

function showSaving() {
  const { failure, unsaved } = answers;
  const isUnfinished = stateOf(answers.get(position)) === "unfinished";
  const state = failure ? "failed" : unsaved.size ? "saving" : isUnfinished ? "unfinished" : "saved";
  $("#saving").dataset.state = state;
  setText("#saving", { failed: "Not saved", saving: "Saving…", unfinished: "Unfinished", saved: "✓ Saved" }[state]);
  $("#failure").hidden = !failure;
  if (failure) {
    const lost = unsaved.size ? `${plural(unsaved.size, "answer")} not saved. ` : "";
    setText("#failure span", `${lost}${failure.message}${failure.status === 404 ? "" : " Keep this page open: it goes on trying."}`);
  }
  const confirmed = positions().filter((at) => isFinished(answers.get(at)) && !unsaved.has(at)).length;
  $("#progress").value = confirmed / total();
  setText("#standing", `${confirmed} of ${total()} answered`);
  setText("#start", confirmed ? "Continue" : "Start");
}

/** A screen reader announces some of these texts whenever they are set, so they are set only when they change. */
function setText(selector, text) {
  if ($(selector).textContent !== text) $(selector).textContent = text;
}

function rate(index, value) {
  if (!slides.get(position)?.loaded) return;
  const ratings = { ...unrated(), ...current().ratings, [items.get(position).criteria[index]]: value };
  answers.set(position, { ...current(), ratings }, { typing: !isFinished({ ratings }) });
  activate(index + 1);
}

function next() {
  if ($("#next").disabled || position === total()) return;
  go(position + 1 < total() ? position + 1 : firstOpen());
}

/** Answer "can't tell" and go on, or take that answer back. */
function skip() {
  if ($("#skip").disabled || position === total()) return;
  if (isSkipped(current())) {
    answers.set(position, { ...current(), ratings: ratingsBeforeSkip.get(position) ?? unrated() });
    return activate(0);
  }
  ratingsBeforeSkip.set(position, current().ratings);
  answers.set(position, { ...current(), ratings: {} });
  next();
}

function back() {
  if (position > 0) go(position - 1);
}

/** List every item with its state, to jump to any of them. */
function overview() {
  if (answers.failure) return;
  const buttons = positions().map((at) => {
    const state = stateOf(answers.get(at));
    const button = make("button", { ariaLabel: `${at + 1}, ${state}`, title: state, ariaCurrent: at === position }, at + 1);
    button.dataset.state = state;
    button.onclick = () => {
      $("#overview").close();
      go(at);
    };
    return button;
  });
  $("#statements").replaceChildren();
  for (const button of buttons) $("#statements").append(button);
  $("#overview").showModal();
  buttons[position]?.focus();
}

function zoom() {
  slides.get(position)?.marks.zoom();
  activate(active);
}

function toggle(mode) {
  const slide = slides.get(position);
  if (slide) slide[mode] = !slide[mode];
  activate(active);
}

function help() {
  if (position === total()) return;
  slides.get(position)?.stop();
  screen("welcome");
  $("#start").focus({ preventScroll: true });
}

function animate() {
  requestAnimationFrame(animate);
  const slide = slides.get(position);
  if (!slide || $("#rating").hidden) return;
  $("#playhead").value = slide.tick();
  setText("#pause span", slide.paused ? "Play" : "Pause");
  setText("#whole span", slide.whole ? "Its part" : "Whole clip");
  setText("#zoom span", slide.marks.zoomLabel);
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
  z: zoom,
  g: overview,
  "?": help,
};

function onKey(event) {
  if ($("#rating").hidden || $("dialog[open]")) return;
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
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
  await answers.start();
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
  $("#start").onclick = () => go(started ? position : firstOpen());
  $("#position").onclick = $("#list").onclick = overview;
  $("#overview .spread button").onclick = () => $("#overview").close();
  $("#catch-up").onclick = () => go(firstOpen());
  $("#zoom").onclick = zoom;
  $("#stage").onclick = ({ target }) => target.closest(".slide") && zoom();
  $("#review").onclick = back;
  $("#help").onclick = help;
  $("#retry").onclick = () => answers.sync();
  $("#pause").onclick = () => toggle("paused");
  $("#whole").onclick = () => toggle("whole");
  $("#comment").oninput = ({ target }) => answers.set(position, { ...current(), comment: target.value }, { typing: true });
  addEventListener("keydown", onKey);
  position = firstOpen();
  if (position < total()) help();
  show();
  load(position);
  animate();
}

begin().catch((error) => {
  $("#problem p").textContent = error.message;
  screen("problem");
});
