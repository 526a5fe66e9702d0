// Which cards the filter form picks, and in what order.
import { mode } from "./common.js";
import { reasonName } from "./gallery.js";

export const SCORES = {
  score: "Score",
  change_score: "Change",
  mask_area: "Mask area",
  clip_score: "CLIP score",
  clip_margin: "CLIP margin",
  region_score: "Region score",
};
const STATUSES = {
  Kept: (card) => !card.reason,
  Undecided: (card) => !card.verdict,
  Accepted: (card) => card.verdict === "accept",
  "Mask corrected": (card) => card.corrected,
  Rejected: (card) => card.reason,
};
const FOUND_STATUSES = {
  Flagged: (card) => card.flagged,
  Passed: (card) => !card.flagged,
  Undecided: STATUSES.Undecided,
  Defective: STATUSES.Accepted,
  Good: (card) => card.verdict === "reject",
};
const statuses = () => (mode.found ? FOUND_STATUSES : STATUSES);

function fill(select, options, chosen = select.value) {
  // New options would make the browser forget the letters typed so far.
  if (JSON.stringify([...select.options].map(({ value }) => value)) === JSON.stringify(options.map(([value]) => value))) return;
  select.replaceChildren(...options.map(([value, label]) => new Option(label, value, false, value === chosen)));
}

export const distinct = (cards, field) => [...new Set(cards.map((card) => card[field]))].filter(Boolean).sort();
const named = (values) => [["", "All"], ...values.map((value) => [value, value])];

/** Offer only what these cards have, and take the `saved` choices where they are still on offer. */
export function offer(form, cards, saved = {}) {
  const { category, defect_type, status, score } = form.elements;
  fill(category, named(distinct(cards, "category")), saved.category);
  const inCategory = cards.filter((card) => !category.value || card.category === category.value);
  fill(defect_type, named(distinct(inCategory, "defect_type")), saved.defect_type);
  const reasons = mode.found ? [] : distinct([...cards, { reason: "reviewer" }], "reason");
  fill(status, [...named(Object.keys(statuses())), ...reasons.map((reason) => [reason, `Rejected: ${reasonName(reason)}`])], saved.status);
  fill(score, Object.entries(SCORES).filter(([field]) => cards.some((card) => card[field] != null)), saved.score);
  for (const name of ["min", "max", "order"]) if (name in saved) form.elements[name].value = saved[name];
}

export const choices = (form) => Object.fromEntries(new FormData(form));

export function choose(form, cards) {
  const { category, defect_type, status, score, min, max, order } = choices(form);
  const hasStatus = statuses()[status] ?? ((card) => !status || card.reason === status);
  const unscored = (card) => card[score] === null;
  const chosen = cards.filter(
    (card) =>
      (!category || card.category === category) &&
      (!defect_type || card.defect_type === defect_type) &&
      hasStatus(card) &&
      (min === "" || (!unscored(card) && card[score] >= Number(min))) &&
      (max === "" || (!unscored(card) && card[score] <= Number(max))),
  );
  const compare = {
    doubt: (a, b) => Boolean(a.verdict) - Boolean(b.verdict) || b.doubt - a.doubt,
    low: (a, b) => unscored(a) - unscored(b) || a[score] - b[score],
    high: (a, b) => unscored(a) - unscored(b) || b[score] - a[score],
    id: () => 0,
  }[order];
  return chosen.sort((a, b) => compare(a, b) || (a.id < b.id ? -1 : 1));
}
