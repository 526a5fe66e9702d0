// The words and numbers beside a sample.
import { $, element, mode } from "./common.js";
import { SCORES } from "./filters.js";
import { badge, reasonName } from "./gallery.js";

function list(id, entries) {
  const filled = entries.filter(([, value]) => value);
  $(id).replaceChildren(...filled.flatMap(([name, value]) => [element("dt", "", name), element("dd", "", value)]));
}

function describeFinding({ card, why, threshold }) {
  $("title").textContent = card.file;
  $("status").replaceChildren(badge(card));
  $("why").textContent = why;
  if (card.defect_type) $("type").value = card.defect_type;
  list("scores", [["Score", card.score.toFixed(2)], ["Threshold", threshold.toFixed(2)]]);
  const draft = card.mask ? "The model's draft. Defective saves it as it is." : "None. Draw one, or the build drafts it.";
  list("texts", [
    ["Model", card.flagged ? "Flagged it as defective." : "Let it pass."],
    ["Outline", !card.verdict && draft],
    ["Photo", card.file],
  ]);
}

export function describe(current) {
  if (mode.found) return describeFinding(current);
  const { card, outcome, why, withdrawn, region } = current;
  const { sample, reason, detail } = outcome;
  const similarities = Object.entries(sample.similarities ?? {});
  $("title").textContent = `${card.category} · ${card.defect_type}`;
  $("status").replaceChildren(badge(card) ?? element("span", "badge", "kept"));
  $("why").textContent = why;
  $("accept-label").textContent = card.reason ? "Restore" : "Accept";
  list("scores", Object.entries(SCORES).map(([field, name]) => [name, card[field]?.toFixed(4)]));
  list("texts", [
    ["Pipeline", reason && [`Rejected: ${reasonName(reason)}`, detail, !card.reason && "Your decision keeps it"].filter(Boolean).join(". ")],
    ["Mask", card.corrected && card.corrected !== outcome.mask && "Corrected. The scores are from the mask before it."],
    ["Mask", withdrawn && "This correction was cleared. The next build brings back the pipeline's mask, and judges it again."],
    ["Region", region && "This defect type has one. Region shows it."],
    ["Defect", sample.description],
    ["Prompt", sample.prompt],
    ["Photo", sample.source_file],
    ["Real", sample.real && "A real part had this defect."],
    ["Grafted from", sample.donor_id],
    ["Made by", [sample.editor, sample.masker && `${sample.masker} mask`].filter(Boolean).join(", ")],
    ["CLIP", similarities.map(([pair, value]) => `${pair.replace("_", " / ")} ${value.toFixed(3)}`).join(", ")],
    ["Id", sample.id],
  ]);
}
