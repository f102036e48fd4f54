"""fairseq's Adam and gradient norm over all parameters at once, on a GPU.

Without --fp16, which joins the parameters into one, fairseq launches eight kernels for each of
them. Here the arithmetic and the stored state are the same, and so is every step on a CPU.
"""

import math
from typing import Any

import torch
from fairseq import utils
from fairseq.optim.adam import Adam
from torch import Tensor

from fairseq_advaug.common import devices

_step_one_by_one = Adam.step


def _can_join(tensors: list[Tensor]) -> bool:
    return len(tensors) > 1 and all(
        each.dtype == torch.float32 and not each.is_sparse and not devices.on_host(each)
        for each in tensors
    )


def _step(adam: Adam, closure: Any = None) -> Any:
    groups = [[p for p in group["params"] if p.grad is not None] for group in adam.param_groups]
    everything = [parameter for group in groups for parameter in group]
    if (
        closure is not None
        or any(group.get("amsgrad") for group in adam.param_groups)
        or not _can_join([parameter.grad for parameter in everything])
        # fairseq's own step makes a missing state, and moves one that a checkpoint left elsewhere.
        or not all(_has_state(adam, parameter) for parameter in everything)
    ):
        return _step_one_by_one(adam, closure)
    for settings, parameters in zip(adam.param_groups, groups, strict=True):
        if parameters:
            _update(settings, parameters, [adam.state[parameter] for parameter in parameters])
    return None


def _has_state(adam: Adam, parameter: Tensor) -> bool:
    mean = adam.state[parameter].get("exp_avg")
    return mean is not None and (mean.device, mean.dtype) == (parameter.device, parameter.dtype)


@torch.no_grad()
def _update(settings: dict[str, Any], parameters: list[Any], states: list[dict[str, Any]]) -> None:
    (first, second), rate = settings["betas"], settings["lr"]
    gradients = [parameter.grad for parameter in parameters]
    means, squares = ([state[key] for state in states] for key in ("exp_avg", "exp_avg_sq"))
    torch._foreach_mul_(means, first)
    torch._foreach_add_(means, gradients, alpha=1 - first)
    torch._foreach_mul_(squares, second)
    torch._foreach_addcmul_(squares, gradients, gradients, value=1 - second)
    spreads = torch._foreach_sqrt(squares)
    torch._foreach_add_(spreads, settings["eps"])
    if settings["weight_decay"]:
        torch._foreach_mul_(parameters, 1 - settings["weight_decay"] * rate)
    for state in states:
        state["step"] += 1
    sizes = [-rate * math.sqrt(1 - second ** s["step"]) / (1 - first ** s["step"]) for s in states]
    torch._foreach_addcdiv_(parameters, means, spreads, sizes)


def _total_norm(gradients: list[Tensor]) -> Tensor:
    if _can_join(gradients):
        norms = list(torch._foreach_norm(gradients))
    else:
        norms = [torch.norm(gradient, p=2, dtype=torch.float32) for gradient in gradients]
    return torch.norm(torch.stack([norm.to(norms[0].device) for norm in norms]))


Adam.step = _step
if not utils.multi_tensor_l2norm_available:  # NVIDIA's apex does the same.
    utils.multi_tensor_total_norm, utils.multi_tensor_l2norm_available = _total_norm, True
