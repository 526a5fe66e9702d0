"""Defect proposals from Gemini, as structured output."""

from mirage_ds.defects.proposal import SCHEMA
from mirage_ds.providers.gemini import Gemini, final_parts, text_of
from mirage_ds.providers.hosted import Json
from mirage_ds.providers.models import PROPOSER
from mirage_ds.providers.service import Request


class GeminiProposer(Gemini):
    role = PROPOSER

    def parameters(self, request: Request) -> Json:
        return self.limited({"responseMimeType": "application/json", "responseJsonSchema": SCHEMA})

    def _content(self, reply: Json) -> bytes:
        return text_of(final_parts(reply)).encode()
