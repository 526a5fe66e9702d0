// Joins the gallery, the viewer and the keys. The list is ordered when it is made, and never by a decision.
import { $, api, loadImage, say } from "./common.js";
import { describe } from "./facts.js";
import { choose, offer } from "./filters.js";
import { Gallery } from "./gallery.js";
import { Mask } from "./mask.js";
import { Viewer } from "./viewer.js";

const form = $("filters");
const viewer = new Viewer($("canvas"));
const gallery = new Gallery($("gallery"), (index) => run(() => go(index)));
const wanted = { heatmap: false, whole: false };
const undoable = [];
let cards = new Map();
let version = null;
/** The sample in the viewer: {card, outcome, why, pictures}. */
let current = null;

// Actions run in turn, so that quick keys each land on their own sample. A failure drops those behind it.
let queue = Promise.resolve();
let failures = 0;
function run(action) {
  const before = failures;
  queue = queue
    .then(() => before === failures && action())
    .catch((error) => (failures++, say(error)))
    .then(render);
}

const samplePath = (id) => `samples/${encodeURIComponent(id)}`;
const number = (value) => value.toLocaleString("en");

async function load() {
  const listing = await api("samples");
  cards = new Map(listing.cards.map((card) => [card.id, card]));
  version = listing.version;
  $("name").textContent = listing.name;
  document.title = `${listing.name} · review`;
  $("refresh").hidden = true;
  await list(current?.card.id);
}

async function list(keptId) {
  offer(form, [...cards.values()]);
  const chosen = choose(form, [...cards.values()]);
  const index = Math.max(0, chosen.indexOf(cards.get(keptId)));
  // The sample comes first, or its pictures would wait behind a screen of thumbnails.
  await open(chosen[index]?.id).finally(() => gallery.show(chosen, index));
}

function absorb(fresh) {
  const card = cards.get(fresh.id);
  if (card && JSON.stringify(card) !== JSON.stringify(fresh)) gallery.update(Object.assign(card, fresh));
}

async function open(id) {
  try {
    current = id ? await fetchSample(id) : null;
  } catch (error) {
    current = null; // No key may decide on a sample that is not in view.
    throw error;
  }
  if (!current) return;
  absorb(current.card);
  describe(current);
  render();
  viewer.frame();
}

async function fetchSample(id) {
  const sample = await api(samplePath(id));
  const { outcome, card } = sample;
  const picture = (name, kind = "pictures") => name && loadImage(`/${kind}/${name}`);
  // A corrected mask has no composed image until the next build.
  const [source, image, edit, heatmap, mask] = await Promise.all([
    picture(outcome.source),
    picture(card.mask === outcome.mask ? outcome.image : null),
    picture(outcome.edit),
    picture(wanted.heatmap ? outcome.heatmap : null, "heatmaps"),
    picture(card.mask),
  ]);
  return { ...sample, pictures: { source, image, edit, heatmap, mask: new Mask(mask, source.width, source.height) } };
}

async function go(index) {
  if (viewer.brush) throw new Error("Save the mask or cancel first.");
  if (index < 0 || index >= gallery.cards.length) return;
  gallery.select(index);
  await open(gallery.cards[index].id);
}

async function change(card, decision) {
  try {
    absorb((await api(samplePath(card.id), "PATCH", { seen: card.picture, decision })).card);
  } catch (error) {
    if (error.status === 409 && !viewer.brush) await open(card.id);
    throw error;
  }
}

async function decide(decision) {
  const { card } = current;
  await change(card, decision);
  undoable.push(card);
}

async function judge(verdict) {
  await decide({ verdict });
  if (gallery.cards[gallery.index].id !== current.card.id) return go(gallery.index); // After an undo outside the list.
  if (gallery.index + 1 === gallery.cards.length) say("That was the last sample of this list.");
  await go(Math.min(gallery.index + 1, gallery.cards.length - 1));
}

const actions = {
  accept: () => judge("accept"),
  reject: () => judge("reject"),
  async clear() {
    await decide({ verdict: null, mask: null });
    await open(current.card.id);
  },
  async undo() {
    const before = undoable.at(-1);
    await change(before, { verdict: before.verdict, mask: before.corrected }).catch((error) => {
      if (error.status) undoable.pop(); // It was refused, and would block the steps before it.
      throw error;
    });
    undoable.pop();
    const index = gallery.cards.indexOf(cards.get(before.id));
    await (index < 0 ? open(before.id) : go(index));
    say(`Undid the last change to ${before.id}.`);
  },
  flip: () => (viewer.split = viewer.split < 0.5 ? 1 : 0),
  outline: () => (viewer.outline = !viewer.outline),
  whole: () => (wanted.whole = !wanted.whole),
  async heatmap() {
    wanted.heatmap = !wanted.heatmap;
    current.pictures.heatmap ||= await loadImage(`/heatmaps/${current.outcome.heatmap}`);
  },
  zoom: () => ((viewer.zoom = !viewer.zoom), viewer.frame()),
  correct: () => Object.assign(viewer, { brush: { size: $("size").valueAsNumber, erase: false }, outline: true, split: 0 }),
  eraser: () => (viewer.brush.erase = !viewer.brush.erase),
  unpaint: () => current.pictures.mask.undo(),
  cancel: () => (current.pictures.mask.undo(Infinity), (viewer.brush = null)),
  async save() {
    const { card, pictures } = current;
    await decide(await api(`${samplePath(card.id)}/masks`, "POST", await pictures.mask.toBlob()));
    viewer.brush = null;
    await open(card.id);
    say(card.reason ? "Mask saved. The sample is still rejected: A restores it." : "Mask saved.");
  },
  refresh: load,
};

function render() {
  const all = [...cards.values()];
  const count = (test) => number(all.filter(test).length);
  $("counts").textContent =
    `${count((card) => !card.reason)} kept · ${count((card) => card.reason)} rejected · ` +
    `${count((card) => card.verdict)} of ${number(all.length)} decided`;
  const listed = gallery.cards.length;
  $("position").textContent = listed ? `${number(gallery.index + 1)} of ${number(listed)}` : "";
  $("empty").hidden = listed > 0;
  $("sample").hidden = !current;
  if (!current) return;

  const { card, outcome, pictures } = current;
  const painting = Boolean(viewer.brush);
  const whole = Boolean(pictures.edit) && (painting || wanted.whole || !pictures.image);
  const result = whole ? pictures.edit : pictures.image;
  const heatmap = wanted.heatmap && pictures.heatmap;
  viewer.layers = { source: pictures.source, result, heatmap, mask: pictures.mask };
  viewer.draw();
  $("left-label").textContent = viewer.split > 0 || !result ? "Source" : "";
  $("right-label").textContent = !result ? "No usable edit" : viewer.split === 1 ? "" : whole ? "Whole edit" : "Result";
  $("split").value = viewer.split;
  $("canvas").classList.toggle("painting", painting);
  $("verdicts").hidden = form.inert = $("refresh").disabled = painting;
  $("tools").hidden = !painting;

  const pressed = { flip: viewer.split === 1, outline: viewer.outline, heatmap, whole, zoom: viewer.zoom, eraser: viewer.brush?.erase };
  for (const [id, on] of Object.entries(pressed)) $(id).setAttribute("aria-pressed", Boolean(on));
  const possible = {
    heatmap: outcome.heatmap,
    whole: outcome.edit && outcome.edit !== outcome.image && pictures.image && !painting,
    correct: outcome.edit,
    undo: undoable.length,
    clear: card.verdict || card.corrected,
  };
  for (const [id, can] of Object.entries(possible)) $(id).disabled = !can;
}

const usable = (button) => !button.disabled && !button.closest("[hidden]");

function resizeBrush(step) {
  $("size").valueAsNumber += step;
  if (viewer.brush) viewer.brush.size = $("size").valueAsNumber;
  viewer.draw();
}

function pressKey(event) {
  const key = (event.ctrlKey || event.metaKey) && event.key === "z" ? "u" : event.key.toLowerCase();
  if (form.contains(event.target) || (key !== "u" && (event.ctrlKey || event.metaKey) && !event.altKey)) return;
  if (key === "[" || key === "]") return resizeBrush(key === "[" ? -4 : 4); // Some layouts need Alt for these.
  const belongsToFocus = { BUTTON: /^( |enter)$/, INPUT: /^arrow/ }[event.target.tagName]?.test(key);
  if (event.altKey || belongsToFocus) return;
  const step = { arrowleft: -1, arrowright: 1, arrowup: -gallery.columns, arrowdown: gallery.columns }[key];
  const buttons = [...document.querySelectorAll("[data-keys]")].filter((button) => button.dataset.keys.split(",").includes(key));
  if (!step && !buttons.length) return;
  event.preventDefault();
  // A held key must not judge a row of samples unseen, nor run on after it is let go.
  if (event.repeat && (!step || gallery.cards[gallery.index]?.id !== current?.card.id)) return;
  run(() => (step ? go(gallery.index + step) : actions[buttons.find(usable)?.id]?.()));
}

for (const [id, action] of Object.entries(actions)) $(id).onclick = () => run(() => usable($(id)) && action());
$("split").oninput = () => ((viewer.split = $("split").valueAsNumber), render());
$("size").oninput = () => resizeBrush(0);
form.onsubmit = (event) => event.preventDefault();
// The keys go back to the samples once a control has been used.
form.onchange = ({ target }) => (target.blur(), run(list));
document.onclick = ({ target, detail }) => detail && target.closest("button, [type=range]")?.blur();
document.onkeydown = pressKey;
window.onbeforeunload = (event) => void (viewer.brush && current.pictures.mask.strokes.length && event.preventDefault());

setInterval(async () => {
  const latest = await api("version").catch(() => null);
  if (latest && version) $("refresh").hidden = latest.version === version;
}, 2000);
run(load);
