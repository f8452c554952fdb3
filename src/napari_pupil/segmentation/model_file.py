"""A model is one safetensors file: its card, its trainable weights and its ONNX graph."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from napari_pupil.errors import PupilError

BUNDLED = {"default": Path(__file__).with_name("weights") / "surgery.pupilmodel"}


class ModelCard(BaseModel, frozen=True):
    """How to feed the network, and where it came from."""

    format_version: Literal[1] = 1
    architecture: Literal["disc-net"] = "disc-net"
    input_side: int = Field(default=192, ge=64, le=1024, multiple_of=32)
    eye_share: float = Field(default=0.74, gt=0.2, lt=1)
    """How much of the input's side the limbus spans in a close-up."""
    provenance: dict[str, Any] = {}


@dataclass(frozen=True)
class Model:
    path: Path
    card: ModelCard
    graph: bytes
    sha256: str


def load_model(name: str | Path = "default") -> Model:
    """A bundled model by name, or a model file by path."""
    path = BUNDLED.get(str(name), Path(name))
    if not path.is_file():
        raise PupilError(
            f"{name}: no such model; give a model file or one of: {', '.join(BUNDLED)}"
        )
    try:
        with safe_open(path, "numpy") as file:
            card = ModelCard.model_validate_json((file.metadata() or {})["card"])
            graph = file.get_tensor("onnx").tobytes()
    except (SafetensorError, KeyError, ValidationError) as error:
        raise PupilError(f"{path}: not a model file that this version can read") from error
    with path.open("rb") as contents:
        return Model(path, card, graph, hashlib.file_digest(contents, "sha256").hexdigest())


def save_model(path: Path, card: ModelCard, weights: dict[str, NDArray], graph: bytes) -> None:
    tensors = {f"weights/{name}": np.ascontiguousarray(value) for name, value in weights.items()}
    tensors["onnx"] = np.frombuffer(graph, np.uint8)
    save_file(tensors, path, metadata={"card": card.model_dump_json()})
