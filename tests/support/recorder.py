"""A CPU's stand-in for CUDA graphs: it replays a step's operators with none of its Python.

As in a graph, each operator keeps its very memory and its scalars, and only random numbers are new.
"""

import contextlib
from unittest import mock

import torch
from fairseq.utils import apply_to_sample
from harness import as_on_a_gpu
from torch.utils._python_dispatch import TorchDispatchMode

from fairseq_advaug.graphs import audit, cuda, library
from fairseq_advaug.graphs.audit import tensors_in


def _address(tensor):
    return tensor.untyped_storage().data_ptr()


class Recording(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls, self.replays = [], 0

    def __torch_dispatch__(self, operator, _, args=(), kwargs=None):
        result = operator(*args, **(kwargs or {}))
        # Aliases, which keep their memory and shape whatever becomes of the tensors.
        args, kwargs, outputs = apply_to_sample(
            torch.Tensor.detach, (args, kwargs or {}, tensors_in(result))
        )
        read = set(map(_address, tensors_in((args, kwargs))))
        made = {i: each for i, each in enumerate(outputs) if _address(each) not in read}
        writes = operator._schema.is_mutable and torch.Tag.inplace_view not in operator.tags
        if made or writes:
            self.calls.append((operator, args, kwargs, made))
        return result

    @torch.no_grad()
    def replay(self):
        self.replays += 1
        # A capture computes nothing, and other graphs write over a graph's memory.
        for *_, made in self.calls:
            for each in made.values():
                each.untyped_storage().fill_(0xFF)  # NaN, or -1
        for operator, args, kwargs, made in self.calls:
            outputs = tensors_in(operator(*args, **kwargs))
            for index, place in made.items():
                place.copy_(outputs[index])


def capturing_early():
    return mock.patch.object(library, "BATCHES_BEFORE_CAPTURE", 2)


@contextlib.contextmanager
def recorded_graphs():
    """While this holds, a CPU trains as a GPU with graphs does. It yields the recordings."""
    recordings, reads_values = [], audit.reads_values

    class Recorder:
        running = refusing_waits = staticmethod(contextlib.nullcontext)
        works_on = has_room = staticmethod(lambda *_: True)

        def capture(self, work):
            with Recording() as recording:
                work()
            recordings.append(recording)

            return lambda: recording.replay()

    def on_a_gpu_too(operator, read):
        # Only on a CPU does `quantile` check its argument.
        return operator is not torch.ops.aten.equal.default and reads_values(operator, read)

    with (
        as_on_a_gpu(),
        capturing_early(),
        mock.patch.object(cuda, "Capturer", Recorder),
        mock.patch.object(audit, "reads_values", on_a_gpu_too),
    ):
        yield recordings
