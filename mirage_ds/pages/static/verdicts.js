// The actions that judge the sample in view, or the whole list.
import { api, mode, say } from "./common.js";
import { distinct } from "./filters.js";
import { cards, counted, current, decide, form, gallery, go, load, number, open, undoable } from "./samples.js";

const REPLACED = "The next build makes new ones, which a paid editor charges for. To get no more of a defect type, remove it.";

async function judge(verdict) {
  const { card } = current;
  await decide([card], { verdict });
  const alike = (other) => other.category === card.category && other.defect_type === card.defect_type;
  // An undo can show a sample from outside the list.
  if (gallery.cards[gallery.index]?.id !== card.id) return open(gallery.cards[gallery.index]?.id);
  const wasLast = !mode.found && ![...cards.values()].some((other) => alike(other) && !other.reason);
  if (wasLast) say(`No ${card.defect_type} of ${card.category} is left. ${REPLACED}`);
  else if (gallery.index + 1 === gallery.cards.length) say("That was the last sample of this list.");
  await go(Math.min(gallery.index + 1, gallery.cards.length - 1));
}

async function judgeAll(verdict, question, effect) {
  const overruled = gallery.cards.filter((card) => card.verdict && card.verdict !== verdict).length;
  const listed = `the ${counted(gallery.cards.length)} in this list`;
  const saving = verdict && mode.found && `Save ${listed} as ${verdict === "accept" ? "defective" : "good"}?`;
  const lines = saving ? [saving] : [`${question} ${listed}?`, mode.found ? "Their copies leave the examples." : effect];
  if (overruled) lines.push(`That replaces your verdict on ${number(overruled)}.`);
  if (!confirm(lines.join("\n"))) return;
  say("Saving…");
  const summary = await decide(gallery.cards, { verdict });
  await open(current?.card.id);
  say(summary);
}

export const verdicts = {
  accept: () => judge("accept"),
  reject: () => judge("reject"),
  async clear() {
    await decide([current.card], { verdict: null, mask: null });
    await open(current.card.id);
  },
  async undo() {
    try {
      await undoable.at(-1)();
    } catch (error) {
      if (error.status) undoable.pop(); // It was refused, and would block the steps before it.
      throw error;
    }
    undoable.pop();
  },
  "accept-all": () => judgeAll("accept", "Accept", "They are published as reviewed, also those that are rejected now."),
  "reject-all": () => judgeAll("reject", "Reject", REPLACED),
  "clear-all": () => judgeAll(null, "Clear the verdicts of", "Corrected masks stay."),
  async remove() {
    const [category, defect_type] = [form.elements.category.value, form.elements.defect_type.value];
    const going = [...cards.values()].filter((card) => card.defect_type === defect_type && (!category || card.category === category));
    const categories = distinct(going, "category");
    const question =
      `Remove ${defect_type} from ${categories.join(", ")}?\nThat drops ${counted(going.filter((card) => !card.reason).length)} ` +
      "from the dataset now, accepted or not, and no build makes new ones. This page cannot undo it.";
    if (!confirm(question)) return;
    say(`Removing ${defect_type}…`);
    try {
      for (const category of categories) await api("removals", "POST", { category, defect_type });
    } finally {
      await load();
    }
    say(`Removed ${defect_type}.`);
  },
};
