"""What a user can set about a service."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Options:
    price: float | None = None
    """USD per request. It overrides the table, and is needed for a model that the table lacks."""
    base_url: str | None = field(default=None, repr=False)
    """An OpenAI-compatible server. It may embed a key, so it is never shown."""
    timeout: float = 180
    """Seconds without an answer after which a request is given up."""
