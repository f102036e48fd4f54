"""Guards what a GPU needs without one: whole steps run on meta tensors, which hold no values.

Reading a value, or a shape that depends on values, is an error there. On a GPU it would be a wait.
"""

import pytest
import torch
from harness import ADVAUG, Trainee
from methods import METHODS
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves


class OneDevice(TorchDispatchMode):
    """Stricter than meta tensors alone, which accept a CPU operand in many operators."""

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        devices = {tensor.device.type for tensor in tensors if tensor.dim() > 0}
        assert len(devices) <= 1, f"{operator} mixes devices"
        return operator(*args, **(kwargs or {}))


def step_on_meta(trainee):
    # These read the training data, once, before the first update.
    for side, path in getattr(trainee.task, "lm_paths", {}).items():
        if path:
            trainee.task.frozen_lm(side)
    batch = trainee.batch()
    with OneDevice():
        return trainee.learn(batch)


@pytest.mark.parametrize("name", METHODS)
def test_a_step_stays_on_its_device_and_never_waits_for_it(data, lms, name):
    trainee = Trainee(data, *METHODS[name](lms), device="meta")
    loss, _, gradients = step_on_meta(trainee)
    assert loss.is_meta and all(gradient.is_meta for gradient in gradients.values())


@pytest.mark.parametrize(
    "fault",
    [lambda x: x[torch.arange(2)], lambda x: x.sum().item(), lambda x: x[x > 0]],
    ids=["wrong device", "value", "shape"],
)
def test_the_guard_notices_a_fault(data, fault):
    trainee = Trainee(data, *ADVAUG, device="meta")
    table = trainee.model.encoder.embed_tokens
    table.register_forward_hook(lambda module, tokens, output: fault(output))
    with pytest.raises((AssertionError, RuntimeError), match=r"mixes devices|meta|nonzero"):
        step_on_meta(trainee)
