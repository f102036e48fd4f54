"""LoRA (Hu et al. 2022), through peft, on every linear layer of the encoder and the decoder."""

import torch
from torch import Tensor, nn

from fairseq_advaug.pretrained import hub


def add_lora(body: nn.Module, rank: int, alpha: float) -> None:
    """peft freezes all other weights of `body`."""
    peft = hub.import_extra("peft")
    layers = [name for name, layer in body.named_modules() if isinstance(layer, nn.Linear)]
    config = peft.LoraConfig(r=rank, lora_alpha=alpha, target_modules=layers)
    peft.inject_adapter_in_model(config, body)


@torch.no_grad()
def merged_weights(body: nn.Module) -> dict[str, Tensor]:
    """The state of a body without LoRA that computes the same."""
    weights = {
        key.replace(".base_layer.", "."): value
        for key, value in body.state_dict().items()
        if ".lora_" not in key
    }
    for name, layer in body.named_modules():
        if change := getattr(layer, "get_delta_weight", None):
            weights[f"{name}.weight"] = weights[f"{name}.weight"] + change("default")
    return weights
