"""All that graphs ask of CUDA."""

import contextlib
from collections.abc import Callable, Iterator

import torch

_STEPS_OF_ROOM = 3


class Capturer:
    def __init__(self) -> None:
        self._stream = torch.cuda.Stream()
        # Graphs never run at once, and leave nothing for each other, so they share their memory.
        self._pool = torch.cuda.graph_pool_handle()

    @staticmethod
    def works_on(device: torch.device) -> bool:
        return device.type == "cuda"

    @staticmethod
    def has_room() -> bool:
        """After an eager step, whose peak is known since fairseq resets it before each update.

        Graphs keep a step's memory to themselves. Validation and eager steps need as much again,
        and running out in the former would end the run.
        """
        kept = torch.cuda.memory_allocated()
        unused = torch.cuda.mem_get_info()[0] + torch.cuda.memory_reserved() - kept
        return unused > _STEPS_OF_ROOM * (torch.cuda.max_memory_allocated() - kept)

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Around every step, captured or not.

        A capture cannot use the default stream, and autograd remembers on which stream it first
        met a parameter. So all steps run on the stream of the captures.
        """
        outside = torch.cuda.current_stream()
        self._stream.wait_stream(outside)
        try:
            with torch.cuda.stream(self._stream):
                yield
        finally:
            outside.wait_stream(self._stream)

    @contextlib.contextmanager
    def refusing_waits(self) -> Iterator[None]:
        """A wait for the device raises a RuntimeError, even one inside an operator."""
        before = torch.cuda.get_sync_debug_mode()
        torch.cuda.set_sync_debug_mode("error")
        try:
            yield
        finally:
            torch.cuda.set_sync_debug_mode(before)

    def capture(self, work: Callable[[], None]) -> Callable[[], None]:
        """Returns the replay. The tensors that `work` has made hold values only after one."""
        graph = torch.cuda.CUDAGraph()
        # "thread_local", as the data loader's thread goes on pinning memory meanwhile.
        with torch.cuda.graph(graph, self._pool, self._stream, capture_error_mode="thread_local"):
            work()
        return graph.replay
