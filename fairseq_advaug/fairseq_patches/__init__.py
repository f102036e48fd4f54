"""Every change that the plugin makes to fairseq, with one file for each subject.

Importing this package applies them all. Three builds of fairseq share two version numbers and
differ in their faults, so each repair first probes for its fault, and changes nothing without it.

`--user-dir` is imported after fairseq's commands have bound their own names, so the repairs replace
only what fairseq looks up at call time: methods, and functions that it reaches through a module.
"""

from fairseq_advaug.fairseq_patches import (  # noqa: F401
    adam,
    batches,
    building,
    busy_cores,
    checkpoints,
    current_numpy,
    fused_encoder,
    messages,
    stored_code,
    tasks,
    timed_checkpoints,
    token_strings,
    update_count,
    update_time,
    user_dir,
)
