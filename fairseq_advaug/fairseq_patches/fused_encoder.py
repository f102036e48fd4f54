"""The fused encoder layer of PyPI's 0.12.2."""

from typing import Any

import torch
from fairseq.modules.transformer_layer import TransformerEncoderLayerBase

from fairseq_advaug.fairseq_patches.repairs import around, repair

_FUSED_PARAMETERS = tuple(
    f"{layer}_{kind}"
    for layer in ("in_proj", "out_proj", "fc1", "fc2")
    for kind in ("weight", "bias")
)


@repair(
    "fused-encoder",
    "a loaded encoder takes a fused path that fails on padding and has no derivative, "
    "and its unused parameters break DDP",
)
def _remove_fused_encoder_path() -> bool:
    if "can_use_fastpath" not in TransformerEncoderLayerBase.__init__.__code__.co_names:
        return False

    @around(TransformerEncoderLayerBase, "__init__")
    def init(stock: Any, self: Any, *args: Any, **kwargs: Any) -> None:
        stock(self, *args, **kwargs)
        self.can_use_fastpath = False
        for name in _FUSED_PARAMETERS:
            delattr(self, name)
            setattr(self, name, torch.empty(0))  # TorchScript still compiles the dead branch.

    # This override only fills the fused parameters and switches their path on.
    del TransformerEncoderLayerBase._load_from_state_dict
    return True


@repair(
    "fused-encoder-checkpoints",
    "a checkpoint from PyPI's 0.12.2 has eight unused parameters in each encoder layer",
)
def _ignore_fused_parameters_in_checkpoints() -> bool:
    state = {f"layer.{parameter}": None for parameter in _FUSED_PARAMETERS}
    TransformerEncoderLayerBase.upgrade_state_dict_named(None, state, "layer")
    if not state:
        return False

    @around(TransformerEncoderLayerBase, "upgrade_state_dict_named")
    def upgrade(stock: Any, self: Any, state_dict: dict[str, Any], name: str) -> None:
        stock(self, state_dict, name)
        for parameter in _FUSED_PARAMETERS:
            state_dict.pop(f"{name}.{parameter}", None)

    return True
