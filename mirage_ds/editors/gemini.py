"""Editing with Gemini, one request at a time or through its half-price Batch API."""

import base64
import json
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from mirage_ds.editors.framing import size_name
from mirage_ds.providers import faults
from mirage_ds.providers.gemini import ACCOUNT_RESTRICTED, Gemini, final_parts, is_restricted, text_of
from mirage_ds.providers.hosted import Json, base64_png, storable, stored_refusal
from mirage_ds.providers.models import EDITOR
from mirage_ds.providers.options import Options
from mirage_ds.providers.service import Fatal, Request, Transient
from mirage_ds.types import Reason, Rejected

_ENDED = {
    f"JOB_STATE_{end}" for end in ("SUCCEEDED", "PARTIALLY_SUCCEEDED", "FAILED", "CANCELLED", "EXPIRED")
}


class GeminiEditor(Gemini):
    role = EDITOR

    def __init__(self, model_id: str, options: Options) -> None:
        super().__init__(model_id, options)
        self._uploads: dict[str, str] = {}
        """By label, so that a job which has to be offered again is not uploaded again."""
        self._problems: dict[str, Counter[str]] = {}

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
        if label not in self._uploads:
            self._uploads[label] = self._upload(label, requests)
        return self.attempt(
            lambda: self._client.batches.create(
                model=self.model.id, src=self._uploads[label], config={"display_name": label}
            )
        ).name

    def _upload(self, label: str, requests: Iterator[tuple[str, Request]]) -> str:
        with tempfile.TemporaryDirectory(prefix="mirage-batch-") as folder:
            path = Path(folder) / "requests.jsonl"
            with path.open("w", encoding="utf-8", newline="\n") as file:
                file.writelines(self._line(key, request) for key, request in requests)
            config = {"mime_type": "jsonl", "display_name": label}
            return self._free(lambda: self._client.files.upload(file=path, config=config)).name

    def find(self, label: str) -> str | None:
        def search() -> str | None:
            jobs = self._client.batches.list(config={"page_size": 100})
            return next((job.name for job in jobs if job.display_name == label), None)

        return self._free(search)

    def collect(self, job: str) -> Iterator[tuple[str, bytes]] | None:
        found = self._free(lambda: self._client.batches.get(name=job), about=job)
        if not found.state or found.state.value not in _ENDED:
            return None
        problems = self._problems[job] = Counter()
        if (end := found.state.value.removeprefix("JOB_STATE_").lower()) != "succeeded":
            problems[f"the job ended as {end}{self._error_of(job)}"] = 0
        results = found.dest and found.dest.file_name
        return self._replies(job, results, problems) if results else iter(())

    def _error_of(self, job: str) -> str:
        from google.genai.types import GenerateVideosOperation

        # `batches.get` drops a job's error. A job is an operation too, and this is the kind that can be read.
        operation = GenerateVideosOperation.model_validate({"name": job})
        with suppress(Transient, Fatal):
            if error := self._free(lambda: self._client.operations.get(operation).error):
                return f": {faults.message_of(error)}"
        return ""

    def _replies(self, job: str, results: str, problems: Counter[str]) -> Iterator[tuple[str, bytes]]:
        with tempfile.TemporaryDirectory(prefix="mirage-batch-") as folder:
            path = Path(folder) / "replies.jsonl"
            self._free(lambda: self._client.files.download(file=results, destination=path), about=job)
            with path.open("rb") as lines:
                for item in map(_keyed_reply, filter(bytes.strip, lines)):
                    if isinstance(item, str):
                        problems[item] += 1
                    else:
                        yield item

    def problems(self, job: str) -> list[str]:
        counts = self._problems.pop(job, Counter())
        return [f"{count} of its requests: {text}" if count else text for text, count in counts.items()]

    def discard(self, label: str) -> None:
        """Uploads expire by themselves in two days, but until then they count against 20 GB of storage."""

        def delete() -> None:
            for file in list(self._client.files.list(config={"page_size": 100})):
                if file.display_name == label:
                    self._client.files.delete(name=file.name)

        self._uploads.pop(label, None)
        self._free(delete)

    def _line(self, key: str, request: Request) -> str:
        parts = [{"inlineData": {"mimeType": "image/png", "data": base64_png(i)}} for i in request.images]
        contents = [{"role": "user", "parts": [*parts, {"text": request.prompt}]}]
        body = {"contents": contents, "generationConfig": self.parameters(request)}
        return json.dumps({"key": key, "request": body}) + "\n"

    def _free[T](self, call: Callable[[], T], about: str = "") -> T:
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


def _keyed_reply(line: bytes) -> tuple[str, bytes] | str:
    """Or else why the line holds no reply. One damaged line must not cost the others."""
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        item = json.loads(line)
        if error := item.get("error"):
            refusal = faults.refusal_in(error)
            return (item["key"], stored_refusal(refusal)) if refusal else faults.message_of(error)
        if isinstance(item["response"], dict):
            raw = storable(item["response"])
            return (
                f"the account is restricted ({ACCOUNT_RESTRICTED})"
                if is_restricted(raw)
                else (item["key"], raw)
            )
    return "the result cannot be read"
