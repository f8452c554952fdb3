"""Check that the libraries that training needs are installed, without importing them."""

from importlib.util import find_spec

_LIBRARIES = ("torch", "torchvision", "timm", "onnx", "onnxscript")


def why_training_is_unavailable() -> str | None:
    """Explain why this installation cannot train a model.

    Returns
    -------
    str or None
        One line for the user, or None if training can run.
    """
    missing = [name for name in _LIBRARIES if find_spec(name) is None]
    if not missing:
        return None
    return (
        f"Training needs {', '.join(missing)}, which this installation lacks: PyTorch is not "
        "available for Intel Macs or Windows on ARM. Train on another computer; the model file "
        "will work here."
    )
