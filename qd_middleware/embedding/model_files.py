"""Finding a publisher's model, and reading what it declares about itself."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import platformdirs

from qd_middleware.util.files import file_digest, write_atomically

_WEIGHTS = (
    "onnx/model_quantized.onnx",
    "onnx/model.onnx",
    "model_quantized.onnx",
    "model.onnx",
    "model.safetensors",
)
"""In order of preference."""
_POOLING, _PROMPTS = "1_Pooling/config.json", "config_sentence_transformers.json"
_MODULES, _LIMITS = "modules.json", "sentence_bert_config.json"
_DESCRIPTIONS = ("tokenizer.json", "config.json", _POOLING, _PROMPTS, _MODULES, _LIMITS)
_KNOWN_MODULES = {"Transformer", "Pooling", "Normalize"}
_POOLINGS = {"pooling_mode_mean_tokens": "mean", "pooling_mode_cls_token": "cls"}


@dataclass(frozen=True)
class ModelFiles:
    onnx: Path
    tokenizer: Path
    pooling: str
    """Either "mean" or "cls"."""
    most_tokens: int | None
    query_prefix: str
    document_prefix: str


def find_model(model: str, revision: str | None) -> ModelFiles:
    """A model from a folder, else from the download cache, else from the hub."""
    folder = Path(model).expanduser()
    if not (folder.is_dir() or model.startswith(("/", ".", "~"))):
        folder = _downloaded(model, revision)
    weights = next((folder / name for name in _WEIGHTS if (folder / name).is_file()), None)
    if weights is None:
        raise FileNotFoundError(f"the folder has no {' or '.join(_WEIGHTS)}")
    modules = {module["type"].rpartition(".")[2] for module in _declared(folder / _MODULES)}
    if unknown := modules - _KNOWN_MODULES:
        raise ValueError(f"its {min(unknown)} module is not supported. Serve it at an endpoint.")
    prompts = _declared(folder / _PROMPTS).get("prompts") or {}
    return ModelFiles(
        weights if weights.suffix == ".onnx" else _converted(weights),
        folder / "tokenizer.json",
        _pooling(_declared(folder / _POOLING)),
        _declared(folder / _LIMITS).get("max_seq_length"),
        prompts.get("query", ""),
        prompts.get("document") or prompts.get("passage", ""),
    )


def _declared(path: Path) -> Any:
    return json.loads(path.read_bytes()) if path.is_file() else {}


def _pooling(declared: dict[str, Any]) -> str:
    chosen = [key for key, on in declared.items() if key.startswith("pooling_mode_") and on]
    modes = [_POOLINGS.get(key, key) for key in chosen] or [declared.get("pooling_mode", "mean")]
    if modes not in (["mean"], ["cls"]):
        raise ValueError(f"it pools by {modes[-1]}, not by mean or CLS. Serve it at an endpoint.")
    return str(modes[0])


def _downloaded(model: str, revision: str | None) -> Path:
    from huggingface_hub import hf_hub_download, list_repo_files, try_to_load_from_cache

    for name in _WEIGHTS:
        if isinstance(cached := try_to_load_from_cache(model, name, revision=revision), str):
            return Path(cached.removesuffix(name))
    published = list_repo_files(model, revision=revision)
    weights = next((name for name in _WEIGHTS if name in published), None)
    if weights is None:
        raise FileNotFoundError(f"it has no {' or '.join(_WEIGHTS)}")
    for name in sorted(set(_DESCRIPTIONS) & set(published)):
        hf_hub_download(model, name, revision=revision)
    # The weights come last, so that a cache that holds them holds the whole model.
    return Path(hf_hub_download(model, weights, revision=revision).removesuffix(weights))


def _converted(weights: Path) -> Path:
    """The ONNX form of safetensors weights. It is made once, and kept in the user's cache."""
    folder = platformdirs.user_cache_path("qd-middleware") / "models-v1"
    path = folder / f"{file_digest(weights)}.onnx"
    if not path.is_file():
        from qd_middleware.embedding.bert import to_onnx

        write_atomically(path, to_onnx(weights.with_name("config.json"), weights))
    return path
