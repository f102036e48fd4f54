"""Every change that the plugin makes to fairseq, with one file for each subject.

Three builds of fairseq share two version numbers and differ in their faults. So each repair first
probes for its fault, changes nothing where it is absent, and returns whether it acted.

`--user-dir` is imported after fairseq's commands have bound their own names, so the repairs replace
only what fairseq looks up at call time: methods, and functions that it reaches through a module.
"""

from fairseq_advaug.fairseq_patches.repairs import Repair, active_repairs, apply

# isort: split
from fairseq_advaug.fairseq_patches import (  # noqa: F401
    adam,
    batches,
    building,
    checkpoints,
    current_numpy,
    fused_encoder,
    messages,
    tasks,
    update_count,
    user_dir,
)
from fairseq_advaug.fairseq_patches.checkpoint_hooks import tie_checkpoints_to_tasks

__all__ = ["Repair", "active_repairs", "apply", "tie_checkpoints_to_tasks"]
