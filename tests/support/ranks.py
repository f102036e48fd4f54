"""Several ranks, each in a process of its own."""

import multiprocessing
import os
from unittest import mock

import torch
from fairseq.distributed import LegacyDistributedDataParallel, ModuleProxyWrapper
from harness import Trainee, assert_close, load

from fairseq_advaug.ops import draws

# A server that has imported everything and computed nothing forks each rank at once.
FORKED = multiprocessing.get_context("forkserver")
FORKED.set_forkserver_preload(
    ["fairseq_cli.train", "fairseq_advaug.cli", "torch._dynamo", "pytest"]
)
SPAWNED = multiprocessing.get_context("spawn")  # CUDA does not survive a fork.


def on_ranks(count, function, *arguments, processes=FORKED):
    ranks = [processes.Process(target=function, args=(r, count, *arguments)) for r in range(count)]
    try:
        for rank in ranks:
            rank.start()
        for rank in ranks:
            rank.join(120)
        return [rank.exitcode for rank in ranks]
    finally:
        for rank in ranks:
            rank.kill()


def as_rank(rank):
    distributed = mock.Mock(is_initialized=lambda: True, get_rank=lambda: rank)
    return mock.patch.object(draws.torch, "distributed", distributed)


def _learn_on_rank(rank, count, data, folder, flags, wrapper, device):
    torch.set_num_threads(1)
    if device == "cuda":
        torch.cuda.set_device(rank)
    backend = "nccl" if device == "cuda" else "gloo"
    torch.distributed.init_process_group(
        backend, f"file://{folder}/store", world_size=count, rank=rank
    )
    trainee = Trainee(data, *flags, device=device)
    modules = [m for m in (trainee.model, trainee.criterion) if list(m.parameters())]
    if wrapper == "legacy_ddp":
        wrapped = [LegacyDistributedDataParallel(module, None) for module in modules]
    else:
        wrapped = [torch.nn.parallel.DistributedDataParallel(module) for module in modules]
    model, *criterion = map(ModuleProxyWrapper, wrapped)
    parameters, batch = trainee.parameters(), trainee.batch(range(8 * rank, 8 * rank + 8))
    for _ in range(2):  # torch reports an unfinished reduction only in the next step.
        for parameter in parameters.values():
            parameter.grad = None
        torch.manual_seed(1)
        optimizer = mock.Mock(backward=torch.Tensor.backward)
        trainee.task.train_step(batch, model, (criterion or [trainee.criterion])[0], optimizer, 0)
        for module in wrapped if wrapper == "legacy_ddp" else ():
            module.all_reduce_grads()
    gradients = {n: p.grad * count if p.requires_grad else 0 * p for n, p in parameters.items()}
    torch.save(gradients, folder / f"rank{rank}")
    torch.distributed.destroy_process_group()
    # Freeing torch's wrapper now would free the group, which joins gloo's threads while it holds
    # the GIL. A thread that still has a tensor to drop needs the GIL, and the rank would hang.
    os._exit(0)


def assert_ranks_learn_as_one(count, data, folder, flags, wrapper, device="cpu"):
    """Each rank ends with the gradient of one process over all the ranks' batches."""
    processes = SPAWNED if device == "cuda" else FORKED
    arguments = data, folder, flags, wrapper, device
    exit_codes = on_ranks(count, _learn_on_rank, *arguments, processes=processes)
    assert exit_codes == [0] * count, f"the ranks ended with {exit_codes}, where None is a hang"
    trainee, expected = Trainee(data, *flags, device=device), {}
    for rank in range(count):
        batch = trainee.batch(range(8 * rank, 8 * rank + 8))
        with as_rank(rank):
            for name, gradient in trainee.learn(batch)[2].items():
                expected[name] = expected.get(name, 0) + gradient.cpu() * batch["ntokens"]
    for rank in range(count):
        assert_close(load(folder / f"rank{rank}"), expected, atol=1e-3)
