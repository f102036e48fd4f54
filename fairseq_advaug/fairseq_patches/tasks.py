"""fairseq's translation tasks."""

from typing import Any

from fairseq.tasks import translation
from fairseq.tasks.translation_from_pretrained_bart import TranslationFromPretrainedBARTTask

from fairseq_advaug.fairseq_patches.repairs import around, repair


@repair("mbart-task", "translation_from_pretrained_bart reads settings that it never stores")
def _give_mbart_task_its_args() -> bool:
    task = TranslationFromPretrainedBARTTask
    if hasattr(task, "args") or "args" in task.__init__.__code__.co_names:
        return False
    task.args = property(lambda self: self.cfg)
    return True


@repair("split-parts", "data with a train1 crashes unless --upsample-primary is given")
def _count_primary_part_once() -> bool:
    if translation.TranslationConfig.upsample_primary > 0:
        return False

    @around(translation, "load_langpair_dataset")
    def load(stock: Any, *args: Any, upsample_primary: int = 1, **kwargs: Any) -> Any:
        times = 1 if upsample_primary < 0 else upsample_primary
        return stock(*args, upsample_primary=times, **kwargs)

    return True
