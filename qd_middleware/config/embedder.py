"""The `[embedder]` table."""

from typing import Annotated

import msgspec


class EmbedderSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    model: str = "Xenova/all-MiniLM-L6-v2"
    """A Hugging Face model, a folder that holds one, the preset "multilingual", or "none"."""
    revision: str | None = None
    """The model's commit, tag or branch. The default model and the preset have a pinned one."""
    endpoint: str | None = None
    """The URL of an OpenAI-compatible embeddings API that serves `model`."""
    tokens: Annotated[int, msgspec.Meta(ge=16, le=512)] = 192
    """The most tokens that the model reads at once."""
    query_prefix: str | None = None
    """Put before queries. By default, the prompt that the model declares."""
    document_prefix: str | None = None
    """Put before documents, likewise."""
    english_only: bool = True
    """Reorder only hits that are in English. Turn it off for a multilingual model."""

    @property
    def reads_only_english(self) -> bool:
        return self.english_only and self.model != "multilingual"
