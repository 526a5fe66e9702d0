"""From the value of `--vlm` to the model that proposes defects."""

from mirage_ds.defects.gemini import GeminiProposer
from mirage_ds.defects.local import LocalProposer
from mirage_ds.defects.openai import OpenAIProposer
from mirage_ds.defects.proposal import parse_proposal, proposal_request
from mirage_ds.errors import unknown
from mirage_ds.providers.options import Options
from mirage_ds.providers.service import Proposer

__all__ = ["load_proposer", "parse_proposal", "proposal_request"]

HOSTED = {"gemini": GeminiProposer, "openai": OpenAIProposer}


def load_proposer(spec: str, options: Options) -> Proposer:
    provider, _, model = spec.partition(":")
    if provider in HOSTED:
        return HOSTED[provider](model, options)
    if provider == "local":
        return LocalProposer(model)
    raise unknown("--vlm", provider, [*HOSTED, "local:HF_ID"])
