"""What every model behind an HTTP API shares: its price, single attempts, and replies that hold no key."""

import base64
import errno
import json
import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from mirage_ds.errors import MirageError
from mirage_ds.providers import bounded, faults
from mirage_ds.providers.keys import HIDDEN, scrub_json
from mirage_ds.providers.models import EDITOR, Role, Usage, find_model, known_models
from mirage_ds.providers.options import Options
from mirage_ds.providers.service import Answer, Fatal, Request, Transient
from mirage_ds.sources.decode import opened
from mirage_ds.sources.images import encode_png
from mirage_ds.types import Pixels, Place, Reason, Rejected

Json = dict[str, Any]
_MALFORMED = (AttributeError, LookupError, TypeError, ValueError, OverflowError)


@dataclass(frozen=True)
class Endpoint:
    host: str
    owner: str
    """Whose server it is, in words."""
    credentials: str
    """What to check when the key is refused."""
    custom: bool = False
    """Whether the user named the server."""
    route: str = ""
    """The route that is used, where the server may lack it."""


class Hosted(ABC):
    provider: ClassVar[str]
    limit_parameter: ClassVar[str]
    role: ClassVar[Role]
    runs_on = Place.REMOTE

    def __init__(self, model_id: str, options: Options, endpoint: Endpoint) -> None:
        self.model = find_model(self.role, self.provider, model_id, options.price)
        self.name = f"{self.provider}:{self.model.id}"
        self.destination = f"{endpoint.host} ({endpoint.owner})"
        self.estimate, self.ceiling = self.model.estimate, self.model.ceiling()
        self.sizes = tuple(self.model.sizes.values())
        self.timeout = options.timeout
        others = [name for name in known_models(self.role, self.provider) if name != self.model.id]
        alternatives = f"{self.model.retirement} For example: {self.provider}:{others[0]}.".strip()
        self.context = faults.Context(
            self.name, endpoint.host, self.role.option, endpoint.credentials, alternatives, endpoint.route
        )
        self._custom = endpoint.custom
        self._client: Any = None
        self._connecting = threading.Lock()

    @abstractmethod
    def parameters(self, request: Request) -> Mapping[str, object]: ...

    @abstractmethod
    def _make_client(self) -> Any: ...

    @abstractmethod
    def _post(self, request: Request) -> str:
        """The body of the SDK's reply."""

    @abstractmethod
    def _failure(self, error: Exception) -> faults.Failure | None:
        """The HTTP error reply that an exception of the SDK stands for, if any."""

    @abstractmethod
    def _content(self, reply: Json) -> bytes:
        """The image or the text of a reply. Raises `Rejected` where it has none."""

    @abstractmethod
    def _usage(self, reply: Json) -> Usage | None: ...

    def ceiling_of(self, request: Request) -> float:
        return self.model.ceiling(request.prompt)

    def filed_under(self, request: Request) -> Mapping[str, object]:
        """A higher output limit leaves stored replies as good as they were."""
        parameters = dict(self.parameters(request))
        if self.model.filed_limit:
            parameters[self.limit_parameter] = self.model.filed_limit
        return parameters

    def limited(self, parameters: Json) -> Json:
        """With the output limit that the price ceiling rests on."""
        limit = self.model.output_limit
        return parameters | ({self.limit_parameter: limit} if limit else {})

    def connect(self) -> None:
        # A free run asks for no consent, so a forgotten variable would send the photos to a paid cloud.
        if self.model.price == 0 and not self._custom:
            raise MirageError(
                f"{self.role.price_option} 0 is for a server of your own, but {self.name} would go to "
                f"{self.destination}. Name your server, or give the real price."
            )
        with self._connecting:
            try:
                self._client = self._client or self._make_client()
                return
            except MirageError:
                raise
            except Exception as error:
                cause = faults.brief(f"{type(error).__name__}: {error}")
        raise MirageError(f"Cannot set up {self.name} ({cause}). Check the proxy and certificate variables.")

    def send(self, request: Request) -> bytes:
        try:
            body = self.attempt(lambda: self._post(request))
        except faults.Refused as refusal:
            return stored_refusal(refusal)
        try:
            reply = json.loads(body)
        except ValueError:
            reply = None
        if not isinstance(reply, dict):
            # A proxy's page or half a body says nothing about this request, so it must not be stored.
            raise Transient(f"{self.context.host} sent no JSON: {faults.brief(body)}", billed=True)
        return storable(reply)

    def attempt[T](self, call: Callable[[], T]) -> T:
        """Make one call to the SDK, and turn its exceptions into `Transient` and `Fatal`."""
        self.connect()
        try:
            return call()
        except Exception as error:
            if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise
            fault = self._fault(error)
        # Raised out here so that it has no link to the SDK's exception, which may quote the key.
        raise fault

    def _fault(self, error: Exception) -> Transient | Fatal:
        if failure := self._failure(error):
            return faults.from_status(failure, self.context)
        return faults.from_error(error, self.context)

    def read(self, raw: bytes) -> Answer:
        usage, model = None, self.name
        try:
            reply = json.loads(raw)
            if "oversize" in reply:
                raise Rejected(
                    Reason.NO_IMAGE, f"The reply is larger than {bounded.LARGEST_REPLY >> 20} MiB."
                )
            if "refused" in reply:
                usage = Usage(0)
                raise Rejected(Reason(reply["reason"]), str(reply["refused"]))
            if (version := reply.get("modelVersion") or reply.get("model")) and HIDDEN not in str(version):
                # Local servers answer with the path of their weights, which is not for a dataset's card.
                model = f"{self.provider}:" + re.split(r"[/\\]", faults.brief(str(version)).rstrip("/"))[-1]
            usage = self._readable_usage(reply)
            content = self._content(reply)
            if self.role is EDITOR:
                check_image(content)
            return Answer(content, self.model.cost(usage, answered=True), model)
        except Rejected as rejected:
            reason, detail = rejected.reason, faults.brief(rejected.detail)
        except _MALFORMED:
            reason, detail = Reason.NO_IMAGE, "The reply is malformed."
        return Answer(None, self.model.cost(usage, answered=False), model, reason, detail)

    def _readable_usage(self, reply: Json) -> Usage | None:
        """A server that counts tokens oddly must not cost the user a good picture."""
        try:
            return self._usage(reply)
        except _MALFORMED:
            return None


def storable(reply: Json) -> bytes:
    return json.dumps(scrub_json(reply)).encode()


def stored_refusal(refusal: faults.Refused) -> bytes:
    return storable({"refused": str(refusal), "reason": refusal.reason})


def tokens(counts: Json, field: str) -> int:
    return max(0, int(counts.get(field) or 0))


def check_image(content: bytes) -> None:
    """Judge by the header, whatever type the reply claims. The pixels are decoded when they are used."""
    try:
        with opened(content):
            pass
    except MirageError:
        raise Rejected(Reason.NO_IMAGE, "The reply's bytes are no image.") from None


def colour_png(pixels: Pixels) -> bytes:
    """Some servers refuse grey files."""
    return encode_png(np.dstack([pixels] * 3) if pixels.ndim == 2 else pixels)


def base64_png(pixels: Pixels) -> str:
    return base64.b64encode(colour_png(pixels)).decode()
