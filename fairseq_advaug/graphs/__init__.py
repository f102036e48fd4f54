"""`--advaug-graphs auto`: forward and backward as one CUDA graph for each shape of batch.

A GPU then gets a step in one launch, where the host would take longer than the device to send its
thousands of kernels. The optimiser stays outside, so overflow, clipping and the schedule remain
fairseq's. Only `cuda.py` needs a GPU: the tests put a recorder in its place.
"""

from typing import Any

from fairseq_advaug.common.flags import SharedConfig
from fairseq_advaug.graphs.step import GraphedStep


def attach(task: Any, cfg: SharedConfig) -> None:
    """Route the task's training steps through graphs, unless the flags turn them off.

    Our task keeps its work on the host out of `device_step`. A stock task has no such work.
    """
    name = "device_step" if hasattr(task, "device_step") else "train_step"
    step = getattr(task, name)
    if not isinstance(step, GraphedStep):
        setattr(task, name, step := GraphedStep(task, step, cfg))
    if cfg.advaug_graphs == "off":  # Under hydra, the task and the criterion each have the flag.
        step.turn_off()
