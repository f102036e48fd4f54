"""Less work for the host in each update, outside the task's step. No result changes.

Beside a captured step, that work would be most of an update's time.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from fairseq.models.transformer import TransformerModelBase
from fairseq.optim.fp16_optimizer import FP16Optimizer
from fairseq.trainer import Trainer
from torch import Tensor, nn

from fairseq_advaug.common import devices
from fairseq_advaug.fairseq_patches.repairs import around

# The methods as fairseq has them, by their class and name. A benchmark puts them back.
STOCK_METHODS: dict[tuple[type, str], Callable[..., Any]] = {}


def _replaces(owner: type, name: str) -> Callable[[Callable[..., Any]], None]:
    STOCK_METHODS[owner, name] = getattr(owner, name)
    return around(owner, name)


def _master_copy(optimizer: Any) -> Tensor | None:
    """The one fp32 tensor that holds all of the optimiser's parameters, if there is one."""
    copies = optimizer.fp32_params
    return next(iter(copies.values())) if isinstance(copies, dict) and len(copies) == 1 else None


def _pieces(optimizer: Any, name: str, flat: Tensor) -> list[Tensor]:
    """Views of a flat tensor in the parameters' shapes, which the optimiser keeps."""
    known = vars(optimizer).setdefault("_advaug_pieces", {})
    if name not in known or known[name][0].data_ptr() != flat.data_ptr():
        parts = flat.detach().split([each.numel() for each in optimizer.fp16_params])
        known[name] = list(map(Tensor.view_as, parts, optimizer.fp16_params))
    return known[name]


@_replaces(FP16Optimizer, "_sync_fp16_grads_to_fp32")
def _copy_gradients_at_once(stock: Callable[..., None], optimizer: Any) -> None:
    if not optimizer._needs_sync:
        return
    master, gradients = _master_copy(optimizer), [each.grad for each in optimizer.fp16_params]
    if master is None or master.grad is None or any(each is None for each in gradients):
        return stock(optimizer)
    torch._foreach_copy_(_pieces(optimizer, "gradients", master.grad), gradients)
    optimizer._needs_sync = False


@_replaces(FP16Optimizer, "_sync_fp32_params_to_fp16")
@torch.no_grad()
def _copy_weights_at_once(stock: Callable[..., None], optimizer: Any) -> None:
    if (master := _master_copy(optimizer)) is None:
        return stock(optimizer)
    torch._foreach_copy_(list(optimizer.fp16_params), _pieces(optimizer, "weights", master))


@_replaces(Trainer, "_reduce_and_log_stats")
def _fetch_logs_at_once(
    stock: Callable[..., Any], trainer: Any, outputs: Any, *args: Any, **kwargs: Any
) -> Any:
    """fairseq would launch kernels and wait for the device for each figure."""
    outputs = outputs and [dict(log) for log in outputs]
    places = defaultdict(list)
    for log in outputs or ():
        for key, value in log.items():
            if isinstance(value, Tensor) and value.dim() == 0 and not devices.on_host(value):
                places[value.device, value.dtype].append((log, key))
    for alike in places.values():
        fetched = torch.stack([log[key].detach() for log, key in alike]).cpu()
        for (log, key), value in zip(alike, fetched, strict=True):
            log[key] = value
    return stock(trainer, outputs, *args, **kwargs)


def _all_train(module: nn.Module) -> bool:
    return module.training and all(x is None or _all_train(x) for x in module._modules.values())


@_replaces(TransformerModelBase, "train")
def _switch_only_if_needed(stock: Callable[..., Any], model: nn.Module, mode: bool = True) -> Any:
    """fairseq calls this twice an update. The flags are far quicker to read than to set."""
    return model if mode and _all_train(model) else stock(model, mode)
