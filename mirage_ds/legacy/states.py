"""What earlier releases stored, rewritten as today's records. It works on plain JSON, before validation."""

from typing import Any

Json = dict[str, Any]
FORMAT_1_CLIP = "ViT-B-16/datacomp_xl_s13b_b90k"


def upgrade_state(state: Json) -> Json:
    """A category's state, or the folder's memory."""
    design = state.get("design", {})
    if "examples" not in design:  # Work format 1, whose defaults were another CLIP and the paper's rule.
        if design.get("clip") is None and not state.get("paints"):
            design["clip"] = FORMAT_1_CLIP
        elif design.get("clip") in (None, "none") and design.get("clip_rule") == "paper":
            del design["clip_rule"]  # Nothing was ever judged by it.
    if shelf := state.pop("shelf", None):  # Work format 2 kept one setup, that of the other kind of editor.
        state["earlier"] = [shelf | {"paints": not state["paints"]}]
    return state
