// The list and the sample in view, kept in step with the server. A decision never reorders the list.
import { $, api, loadImage, mode, say } from "./common.js";
import { describe } from "./facts.js";
import { choices, choose, offer } from "./filters.js";
import { Gallery } from "./gallery.js";
import { Mask } from "./mask.js";
import { Viewer } from "./viewer.js";

export const form = $("filters");
export const viewer = new Viewer($("canvas"));
export const gallery = new Gallery($("gallery"));
export const wanted = { heatmap: false, whole: false };
/** For each step taken in this tab, the function that takes it back. */
export const undoable = [];
export let cards = new Map();
export let version = null;
/** The sample in the viewer: the server's reply, and its `pictures`. */
export let current = null;

export const samplePath = (id) => `samples/${encodeURIComponent(id)}`;
export const picture = (name, kind = "pictures") => name && loadImage(`/${kind}/${encodeURIComponent(name)}`);
export const number = (value) => value.toLocaleString("en");
export const counted = (count) => `${number(count)} ${mode.found ? "photo" : "sample"}${count === 1 ? "" : "s"}`;

export async function load() {
  const listing = await api("samples");
  cards = new Map(listing.cards.map((card) => [card.id, card]));
  version = listing.version;
  if (listing.types) showFindings(listing.types);
  $("name").textContent = listing.name;
  document.title = `${listing.name} · review`;
  $("refresh").hidden = true;
  await list(JSON.parse(sessionStorage.getItem("place")) ?? {});
}

function showFindings(types) {
  mode.found = true;
  document.body.classList.add("found");
  for (const node of document.querySelectorAll("[data-of]")) node.hidden = node.dataset.of !== "found";
  for (const node of document.querySelectorAll("[data-found]")) node.textContent = node.dataset.found;
  $("types").replaceChildren(...types.map((type) => new Option(type)));
}

export async function list({ filters, id } = {}) {
  offer(form, [...cards.values()], filters);
  const chosen = choose(form, [...cards.values()]);
  const index = Math.max(0, chosen.indexOf(cards.get(id)));
  // The sample comes first, or its pictures would wait behind a screen of thumbnails.
  await open(chosen[index]?.id).finally(() => gallery.show(chosen, index));
}

function absorb(fresh) {
  const changed = fresh.filter((card) => cards.has(card.id) && JSON.stringify(cards.get(card.id)) !== JSON.stringify(card));
  gallery.update(new Set(changed.map((card) => Object.assign(cards.get(card.id), card))));
}

export async function open(id) {
  sessionStorage.setItem("place", JSON.stringify({ filters: choices(form), id }));
  if (id !== current?.card.id) viewer.split = 0;
  try {
    current = id ? await fetchSample(id) : null;
  } catch (error) {
    current = null; // No key may decide on a sample that is not in view.
    throw error;
  }
  if (!current) return;
  absorb([current.card]);
  describe(current);
}

async function fetchSample(id) {
  const sample = await api(samplePath(id));
  const { outcome, card } = sample;
  const [source, image, edit, heatmap, mask] = await Promise.all([
    picture(outcome.source),
    card.mask === outcome.mask ? picture(outcome.image) : loadImage(`/previews/${encodeURIComponent(id)}?${card.mask}`),
    picture(outcome.edit),
    picture(wanted.heatmap ? outcome.heatmap : null, "heatmaps"),
    picture(card.mask),
  ]);
  return { ...sample, pictures: { source, image, edit, heatmap, mask: new Mask(mask, source.width, source.height) } };
}

export async function go(index) {
  if (viewer.brush) throw new Error("Save or cancel first.");
  if (index < 0 || index >= gallery.cards.length) return;
  gallery.select(index);
  await open(gallery.cards[index].id);
}

async function change(path, body) {
  try {
    const reply = await api(path, "POST", body);
    absorb(reply.cards);
    return reply;
  } catch (error) {
    if (error.status === 409 && !viewer.brush) await open(current?.card.id);
    throw error;
  }
}

const summary = (done, { steps, refused }) =>
  refused.length ? new Error(`${done} ${counted(steps.length)}, and left ${number(refused.length)}: ${refused[0]}`) : `${done} ${counted(steps.length)}.`;

/** One step, for any number of cards. Returns what to tell the user about it. */
export async function decide(chosen, decision) {
  const samples = chosen.map(({ id, picture, mask }) => ({ id, picture, mask }));
  const typed = mode.found ? { defect_type: $("type").value } : {};
  const reply = await change("decisions", { samples, decision: { ...decision, ...typed } });
  const [type, known] = [reply.cards[0].defect_type, [...$("types").options].map(({ value }) => value)];
  if (mode.found && type && !known.includes(type)) $("types").append(new Option(type));
  const { steps } = reply;
  undoable.push(async () => {
    const undone = await change("undo", { steps });
    const id = chosen.length === 1 ? steps[0].id : current?.card.id;
    const index = gallery.cards.indexOf(cards.get(id));
    await (index < 0 ? open(id) : go(index));
    say(summary("Undid the last change to", undone));
  });
  return summary(!decision.verdict ? "Cleared" : mode.found ? "Saved" : { accept: "Accepted", reject: "Rejected" }[decision.verdict], reply);
}
