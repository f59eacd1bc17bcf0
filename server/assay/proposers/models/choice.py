"""Which model a run uses, and where it is. Choosing touches no network."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from assay.core.errors import InputError
from assay.core.settings import Settings
from assay.proposers.models.consent import consent_for
from assay.proposers.models.local.store import Weights, default_weights, find_weights

HOW_TO_GET_A_MODEL = (
    "Run `assay model pull` to download one that runs on this machine, or set ASSAY_MODEL to openai:NAME or "
    "ollama:NAME. With OPENAI_API_KEY set, `assay model allow` lets this workspace use OpenAI."
)

_DEFAULT_OPENAI_MODEL = "gpt-5.4-mini"
_OPENAI_URL = "https://api.openai.com/v1"
_OLLAMA_PORT = 11434
_TINY_BYTES = 3 << 30


@dataclass(frozen=True)
class ModelChoice:
    kind: Literal["openai", "compatible", "ollama", "local", "editor"]
    """`openai` is OpenAI itself, and `compatible` any other server named by OPENAI_BASE_URL."""
    name: str = ""
    url: str = ""
    key: str = field(default="", repr=False)
    weights: Weights | None = None

    @property
    def label(self) -> str:
        """As ASSAY_MODEL would name it."""
        kind = "openai" if self.kind == "compatible" else self.kind
        return f"{kind}:{self.name}" if self.name else kind

    @property
    def address(self) -> str:
        """The URL, without any password or query in it."""
        return re.sub(r"//[^/]*@", "//", self.url).partition("?")[0]

    @property
    def on_loopback(self) -> bool:
        return self.kind == "local" or urlsplit(self.url).hostname in ("localhost", "127.0.0.1", "::1")

    @property
    def in_ollamas_cloud(self) -> bool:
        """The Ollama on this machine passes such a model's requests on to ollama.com."""
        tagged = self.kind != "local" and re.search(r"(?i):(.*-)?cloud$", self.name)
        return bool(tagged) or _is_under(self.url, "ollama.com")

    @property
    def destination(self) -> str:
        """Where code is sent."""
        return f"ollama.com, through {self.address}" if self.on_loopback and self.paid else self.address

    @property
    def paid(self) -> bool:
        """Whether a call may cost money or quota."""
        return self.in_ollamas_cloud or (self.kind != "ollama" and not self.on_loopback)

    @property
    def is_small(self) -> bool:
        return self.kind in ("local", "ollama") and not self.in_ollamas_cloud

    @property
    def is_tiny(self) -> bool:
        """An embedded model of up to about 4 billion weights. It needs few tools, and a grammar for its calls."""
        file = self.weights and self.weights.file
        return file is not None and not (file.exists() and file.stat().st_size > _TINY_BYTES)

    def uses_tools(self, settings: Settings) -> bool:
        """Small models call tools badly, and their short contexts have no room for the schemas."""
        if self.kind == "editor" or not settings.feedback:
            return False
        return settings.tools == "on" or (settings.tools == "auto" and not self.is_small)

    def reviews(self, settings: Settings) -> bool:
        hosted = self.paid and self.kind != "editor"
        return settings.self_review == "on" or (settings.self_review == "auto" and hosted)


def _is_under(url: str, domain: str) -> bool:
    return f".{urlsplit(url).hostname}".endswith(f".{domain}")


def _read_key(variable: str) -> str:
    key = os.environ.get(variable, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{variable} holds characters that no key has. Copy the key again.")
    return key


def _checked(url: str, variable: str) -> str:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable():
            return url.rstrip("/")
    except ValueError:
        pass
    raise InputError(f"{variable} is not an HTTP address. Give one such as http://127.0.0.1:8080/v1.")


def _openai(name: str) -> ModelChoice:
    url = _checked(os.environ.get("OPENAI_BASE_URL", "").strip() or _OPENAI_URL, "OPENAI_BASE_URL")
    # Azure's portal gives the whole address of the endpoint.
    url = re.sub(r"/(chat/completions|responses)(?=\?|$)", "", url)
    key = _read_key("OPENAI_API_KEY")
    if not _is_under(url, "api.openai.com"):
        return ModelChoice("compatible", name, url, key)
    if not key:
        raise InputError(
            f"openai:{name} needs a key. Set OPENAI_API_KEY, or OPENAI_BASE_URL for another server."
        )
    return ModelChoice("openai", name, url, key)


def _ollama(name: str) -> ModelChoice:
    host = os.environ.get("OLLAMA_HOST", "").strip() or "127.0.0.1"
    bare = "://" not in host
    # The variable also tells Ollama where to listen, so it may hold a port alone, or every interface.
    address = re.sub(r"^(0\.0\.0\.0|(?=:))", "127.0.0.1", host, count=1)
    parts = urlsplit(_checked(f"http://{address}" if bare else address, "OLLAMA_HOST"))
    if bare and parts.port is None:
        parts = parts._replace(netloc=f"{parts.netloc}:{_OLLAMA_PORT}")
    url = parts.geturl().removesuffix("/v1") + "/v1"
    hosted = parts.scheme == "https" and _is_under(url, "ollama.com")
    return ModelChoice("ollama", name, url, _read_key("OLLAMA_API_KEY") if hosted else "")


def _local(weights: Weights) -> ModelChoice:
    return ModelChoice("local", weights.name, weights=weights)


def _has_key() -> bool:
    return bool(os.environ.get("OPENAI_API_KEY", "").strip())


def needs_consent(settings: Settings, root: Path) -> bool:
    """Whether `auto` would use OpenAI if the user agreed, and the user has not been asked."""
    return settings.model == "auto" and _has_key() and consent_for(settings, root) is None


def choose_model(settings: Settings, root: Path) -> ModelChoice | None:
    """None if there is no model. Raises InputError if the settings name one that cannot be used."""
    kind, _, name = settings.model.partition(":")
    match kind:
        case "none":
            return None
        case "editor":
            return ModelChoice("editor")
        case "openai":
            return _openai(name)
        case "ollama":
            return _ollama(name)
        case "local":
            return _local(find_weights(name))
        case _ if _has_key() and consent_for(settings, root):
            return _openai(_DEFAULT_OPENAI_MODEL)
        case _:
            weights = default_weights()
            return weights and _local(weights)
