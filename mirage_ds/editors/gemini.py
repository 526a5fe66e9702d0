"""Editing with Gemini, one request at a time or through its half-price Batch API."""

import base64
import json
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from mirage_ds.editors.framing import size_name
from mirage_ds.providers import faults
from mirage_ds.providers.gemini import Gemini, final_parts, is_restricted, text_of
from mirage_ds.providers.hosted import Json, base64_png, storable
from mirage_ds.providers.models import EDITOR
from mirage_ds.providers.service import Fatal, Request, Transient
from mirage_ds.types import Reason, Rejected

T = TypeVar("T")
_ENDED = {
    f"JOB_STATE_{end}" for end in ("SUCCEEDED", "PARTIALLY_SUCCEEDED", "FAILED", "CANCELLED", "EXPIRED")
}


class GeminiEditor(Gemini):
    role = EDITOR

    def parameters(self, request: Request) -> Json:
        image = {"aspectRatio": size_name(request.images[0].shape, self.model.sizes), **self.model.settings}
        return self.limited({"responseModalities": ["IMAGE"], "imageConfig": image})

    def _content(self, reply: Json) -> bytes:
        parts = final_parts(reply)
        if images := [part["inlineData"]["data"] for part in parts if "inlineData" in part]:
            return base64.urlsafe_b64decode(images[-1])
        raise Rejected(Reason.NO_IMAGE, f"The model answered in words: {text_of(parts)}")

    def submit(self, label: str, requests: Iterator[tuple[str, Request]]) -> str:
        self._check_batching()
        with tempfile.TemporaryDirectory(prefix="mirage-batch-") as folder:
            path = Path(folder) / "requests.jsonl"
            with path.open("w", encoding="utf-8", newline="\n") as file:
                file.writelines(self._line(key, request) for key, request in requests)
            config = {"mime_type": "jsonl", "display_name": label}
            upload = self._free(lambda: self._client.files.upload(file=path, config=config))
        return self.attempt(
            lambda: self._client.batches.create(
                model=self.model.id, src=upload.name, config={"display_name": label}
            )
        ).name

    def find(self, label: str) -> str | None:
        def search() -> str | None:
            jobs = self._client.batches.list(config={"page_size": 100})
            return next((job.name for job in jobs if job.display_name == label), None)

        return self._free(search)

    def collect(self, job: str) -> Iterator[tuple[str, bytes]] | None:
        found = self._free(lambda: self._client.batches.get(name=job), about=job)
        if not found.state or found.state.value not in _ENDED:
            return None
        return self._replies(job, found.display_name, found.dest and found.dest.file_name)

    def _replies(self, job: str, label: str, results: str | None) -> Iterator[tuple[str, bytes]]:
        if results:
            with tempfile.TemporaryDirectory(prefix="mirage-batch-") as folder:
                path = Path(folder) / "replies.jsonl"
                self._free(lambda: self._client.files.download(file=results, destination=path), about=job)
                with path.open("rb") as lines:
                    yield from filter(None, map(_keyed_reply, lines))
        # Uploads expire by themselves in two days, but until then they count against 20 GB of storage.
        with suppress(Transient, Fatal):
            self._free(lambda: self._delete_uploads(label))

    def _delete_uploads(self, label: str) -> None:
        for file in list(self._client.files.list(config={"page_size": 100})):
            if label and file.display_name == label:
                self._client.files.delete(name=file.name)

    def _line(self, key: str, request: Request) -> str:
        parts = [{"inlineData": {"mimeType": "image/png", "data": base64_png(i)}} for i in request.images]
        contents = [{"role": "user", "parts": [*parts, {"text": request.prompt}]}]
        body = {"contents": contents, "generationConfig": self.parameters(request)}
        return json.dumps({"key": key, "request": body}) + "\n"

    def _free(self, call: Callable[[], T], about: str = "") -> T:
        """A call of the Batch API that costs nothing however it ends. `about` is the job that it reads."""
        self._check_batching()
        try:
            return self.attempt(call)
        except Transient as fault:
            fault.billed = False
            raise
        except faults.NotFound:
            if not about:
                raise
            raise Fatal(
                f"Gemini has no batch job {about} for this key. Rerun with the key that submitted it; "
                "its results are kept for a limited time only."
            ) from None

    def _check_batching(self) -> None:
        if self.vertex:
            raise Fatal(
                "--batch needs a Gemini API key, and does not work on Vertex AI. Run without --batch."
            )


def _keyed_reply(line: bytes) -> tuple[str, bytes] | None:
    """One damaged line must not cost the others."""
    with suppress(ValueError, LookupError, TypeError):
        item = json.loads(line)
        if isinstance(item["response"], dict) and not is_restricted(raw := storable(item["response"])):
            return item["key"], raw
    return None
