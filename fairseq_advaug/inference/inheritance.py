"""What a model keeps of the bundle that it was trained further from."""

from pathlib import Path
from typing import Any

from fairseq_advaug.checkpoints.stock import has_pointers
from fairseq_advaug.errors import UsageError
from fairseq_advaug.fairseq_patches.checkpoint_hooks import hand_down
from fairseq_advaug.inference.bundle import MODEL_NAMES, is_bundle, read_manifest

POINTER_FLAGS = ["--task", "augmented_translation", "--augment", "pointers"]
_LENPEN_KEY = "advaug_lenpen"  # Of a checkpoint's `extra_state`.


def lenpen_of(extra_state: dict[str, Any], checkpoint: Path) -> float | None:
    """That of the bundle which holds the checkpoint, or from which it descends."""
    if checkpoint.name == MODEL_NAMES["fairseq"] and is_bundle(checkpoint.parent):
        return read_manifest(checkpoint.parent).lenpen
    return extra_state.get(_LENPEN_KEY)


def _inherit(extra_state: dict[str, Any], checkpoint: Path, task: Any) -> float | None:
    is_export_with_pointers = has_pointers({"cfg": {}, "extra_state": extra_state})
    if is_export_with_pointers and not has_pointers({"cfg": {"task": task.cfg}, "extra_state": {}}):
        raise UsageError(
            f"{checkpoint} copies words by pointers, and would unlearn that; "
            f"add {' '.join(POINTER_FLAGS)}"
        )
    return lenpen_of(extra_state, checkpoint)


hand_down(_LENPEN_KEY, _inherit)
