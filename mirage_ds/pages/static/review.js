// Turns keys and clicks into actions.
import { brush, resizeBrush } from "./brush.js";
import { $, apart, api, say } from "./common.js";
import { render } from "./render.js";
import { current, form, gallery, go, list, load, picture, version, viewer, wanted } from "./samples.js";
import { verdicts } from "./verdicts.js";

const DOUBLE_CLICK_MS = 500;
const actions = {
  ...verdicts,
  ...brush,
  flip: () => (viewer.split = viewer.split < 0.5 ? 1 : 0),
  outline: () => (viewer.outline = !viewer.outline),
  async heatmap() {
    wanted.heatmap = !wanted.heatmap;
    current.pictures.heatmap ||= await picture(current.outcome.heatmap, "heatmaps");
  },
  zoom: () => ((viewer.zoom = !viewer.zoom), viewer.frame()),
  refresh: load,
};

// Actions run in turn, so that quick keys each land on their own sample. A failure drops those behind it.
let queue = Promise.resolve();
let failures = 0;
function run(action) {
  const before = failures;
  return (queue = queue
    .then(() => before === failures && action())
    .catch((error) => (failures++, say(error)))
    .then(render));
}

const usable = (button) => !button.disabled && !button.closest("[hidden]");

/** The first half of what may become a double click. By the second, another sample or button lies there. */
let first = null;
/** The sample that was in view when the pointer went down. */
let pressed;
document.onpointerdown = () => void (pressed = current?.card.id);
async function click(event) {
  const button = event.currentTarget;
  if (event.detail && first && apart(event, first) < 30) return;
  if (event.detail && !button.closest("[data-repeats]")) first = event;
  // Leaving a filter's box changes the list, and with it the sample, before the click arrives.
  const meant = event.detail && button.closest("#verdicts") && button.id !== "undo" ? pressed : undefined;
  await run(() => {
    if (meant !== undefined && meant !== current?.card.id) return say("The list has changed. Look at this one first.");
    return usable(button) && actions[button.id]();
  });
  setTimeout(() => first === event && (first = null), DOUBLE_CLICK_MS);
}

function pressKey(event) {
  const key = (event.ctrlKey || event.metaKey) && event.key === "z" ? "u" : event.key.toLowerCase();
  if (event.target.matches("input, select")) return void (/^(enter|escape)$/.test(key) && event.target.blur());
  if (event.target.closest("#list") || (key !== "u" && (event.ctrlKey || event.metaKey) && !event.altKey)) return;
  if (key === "[" || key === "]") return resizeBrush(key === "[" ? -4 : 4); // Some layouts need Alt for these.
  if (event.altKey || (event.target.matches("button") && /^( |enter)$/.test(key) && !event.repeat)) return;
  const step = { arrowleft: -1, arrowright: 1, arrowup: -gallery.columns, arrowdown: gallery.columns }[key];
  const buttons = [...document.querySelectorAll("[data-keys]")].filter((button) => button.dataset.keys.split(",").includes(key));
  if (!step && !buttons.length) return;
  event.preventDefault();
  // A held key must not judge a row of samples unseen, nor run on after it is let go.
  if (event.repeat && (!step || gallery.cards[gallery.index]?.id !== current?.card.id)) return;
  run(() => (step ? go(gallery.index + step) : actions[buttons.find(usable)?.id]?.()));
}

for (const id of Object.keys(actions)) $(id).onclick = click;
gallery.onPick = (index) => run(() => go(index));
$("split").oninput = () => ((viewer.split = $("split").valueAsNumber), render());
$("size").oninput = () => resizeBrush(0);
form.onsubmit = (event) => event.preventDefault();
// A control that the pointer has set gives the keys back to the samples. One that is typed in keeps them.
let typing = false;
form.onkeydown = form.onpointerdown = ({ type }) => void (typing = type === "keydown");
form.onchange = ({ target }) => (typing || target.blur(), run(list));
document.onclick = ({ target, detail }) => void (detail && target.closest("button, [type=range]")?.blur());
document.onkeydown = pressKey;
window.onbeforeunload = (event) => void (viewer.brush?.mask.strokes.length && event.preventDefault());

setInterval(async () => {
  const latest = await api("version").catch(() => null);
  if (latest && version) $("refresh").hidden = latest.version === version;
}, 2000);
run(load);
