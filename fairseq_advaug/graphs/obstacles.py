"""What keeps a whole run on a GPU from graphs, and can be told before its first step."""

from typing import Any

from fairseq.criterions.cross_entropy import CrossEntropyCriterion
from fairseq.criterions.label_smoothed_cross_entropy import LabelSmoothedCrossEntropyCriterion
from fairseq.distributed import LegacyDistributedDataParallel, ModuleProxyWrapper
from fairseq.optim.amp_optimizer import AMPOptimizer
from fairseq.tasks import FairseqTask
from torch import nn

from fairseq_advaug.common.registry import is_built_in
from fairseq_advaug.model.paths import uncovered_option
from fairseq_advaug.model.pretrained.stacks import PretrainedEncoder


def obstacle(task: Any, model: nn.Module, criterion: nn.Module, optimizer: Any) -> str | None:
    """A clause for the log, or None."""
    if isinstance(optimizer, AMPOptimizer):
        return "--amp cannot be captured; use --fp16 or --advaug-bf16"
    if not is_built_in(type(task)) and type(task).train_step is not FairseqTask.train_step:
        return f"the task {type(task).__name__} has a training step of its own"
    model, criterion = _unwrapped(model), _unwrapped(criterion)
    if hasattr(model, "module"):
        return f"{type(model).__name__} takes part in each step; use --ddp-backend legacy_ddp"
    return _in_methods(task, criterion) or _in_model(model)


def _unwrapped(module: Any) -> Any:
    """legacy_ddp exchanges gradients only after the step."""
    while isinstance(module, ModuleProxyWrapper | LegacyDistributedDataParallel):
        module = module.module
    return module


def _in_methods(task: Any, criterion: Any) -> str | None:
    kinds = getattr(task, "kinds_in_step", {})
    if is_built_in(type(criterion)):
        execution = criterion.execution
        kinds = kinds | {name: type(term) for name, term in criterion.terms.items()}
    elif type(criterion) not in (CrossEntropyCriterion, LabelSmoothedCrossEntropyCriterion):
        return f"the criterion {type(criterion).__name__} may do anything"
    elif not task.changes_batches:
        return "fairseq's own layers wait for the GPU; use --criterion advaug --advaug-terms clean"
    else:
        execution = task.execution
    for name, kind in kinds.items():
        if not getattr(kind, "capturable", is_built_in(kind)):
            return f"{name} is not built in, and does not set capturable = True"
    return None if execution.fast else "--advaug-path plain runs fairseq's own layers"


def _in_model(model: Any) -> str | None:
    if isinstance(getattr(model, "encoder", None), PretrainedEncoder):
        return "the model is a pretrained one"
    for stack in (getattr(model, "encoder", model), getattr(model, "decoder", model)):
        if option := uncovered_option(stack):
            return f"fairseq's own layers run, because of {option}"
    return None
