"""The flags of the criterion and the task. Checkpoints store these names, so they never change.

fairseq reads the annotations at run time: they must be plain types or Optional[...].
"""

import math
from dataclasses import Field, dataclass, field, fields
from typing import Any, Optional

from fairseq.criterions.label_smoothed_cross_entropy import LabelSmoothedCrossEntropyCriterionConfig
from fairseq.dataclass import ChoiceEnum
from fairseq.tasks.translation import TranslationConfig
from omegaconf import II

from fairseq_advaug.errors import UsageError

PATHS = ChoiceEnum(["fast", "plain"])
GRAPHS = ChoiceEnum(["auto", "off"])
ATTACKS = ChoiceEnum(["exact", "mixed", "clean"])
PROPOSALS = ChoiceEnum(["bilm", "frozen-lm", "neighbours"])
TEACHERS = ChoiceEnum(["clean", "no-dropout"])
RANKINGS = ChoiceEnum(["kl", "cross-entropy"])
SIDES = ChoiceEnum(["both", "source", "target"])


def setting(default: Any, help: str, low: float = 0, high: float = math.inf) -> Any:
    """A field with its help and, if it is a number, its range."""
    return field(default=default, metadata={"help": help, "range": (low, high)})


def check_ranges(settings: Any, schema: type, prefix: str = "--") -> None:
    for entry in fields(schema):
        if "range" in entry.metadata:
            check_range(getattr(settings, entry.name), entry, prefix + entry.name.replace("_", "-"))


def check_range(value: Any, entry: "Field[Any]", name: str) -> None:
    if isinstance(value, int | float) and "range" in entry.metadata:
        low, high = entry.metadata["range"]
        if not (low <= value <= high and math.isfinite(value)):
            allowed = f"{low:g} or more" if high == math.inf else f"from {low:g} to {high:g}"
            raise UsageError(f"{name} is {value}; it must be {allowed}")


@dataclass
class SharedConfig:
    """Flags that the criterion and the task both read."""

    advaug_path: PATHS = setting(  # type: ignore[valid-type]
        "fast", "plain runs fairseq's own layers and a dense loss: slower, with the same maths"
    )
    advaug_bf16: bool = setting(False, "compute in bf16, with fp32 weights, on a CPU or CUDA")
    advaug_graphs: GRAPHS = setting(  # type: ignore[valid-type]
        "auto", "auto replays each step on a GPU as one CUDA graph, or logs why it cannot"
    )
    advaug_protect: str = setting(
        "", "symbols that are never replaced, moved or proposed, with commas; * is a wildcard"
    )
    # Not bool, as which fairseq would take the reference itself for True.
    advaug_fp16: Any = II("common.fp16")
    advaug_amp: Any = II("common.amp")
    advaug_max_tokens: Any = II("dataset.max_tokens")
    advaug_ddp_backend: str = II("distributed_training.ddp_backend")


@dataclass
class JointLMConfig:
    advaug_lm_layers: int = setting(1, "layers of the joint LM, in each direction", low=1)
    advaug_lm_embed_dim: int = setting(128, "its width", low=2)
    advaug_lm_ffn_embed_dim: int = setting(256, "its feed-forward width", low=1)
    advaug_lm_attention_heads: int = setting(4, "its heads", low=1)
    advaug_lm_dropout: float = setting(0.1, "its dropout", high=1)
    advaug_lm_share_embeddings: bool = setting(
        False, "it reads and trains the translation model's table, and must be as wide"
    )


@dataclass
class AdvAugCriterionConfig(JointLMConfig, SharedConfig, LabelSmoothedCrossEntropyCriterionConfig):
    advaug_terms: str = setting(
        "clean,aut,adv", "the terms to add up, each with its options: clean,adv:weight=0.5"
    )
    advaug_teacher: TEACHERS = setting(  # type: ignore[valid-type]
        "clean", "the pass that gives the clean prediction: the training pass, or one more"
    )
    advaug_src_ratio: float = setting(0.15, "share of source words that an attack replaces", high=1)
    advaug_tgt_ratio: float = setting(0.30, "the same for the decoder's input", high=1)
    advaug_attack: ATTACKS = setting(  # type: ignore[valid-type]
        "exact", "the pass that guides the attack on the decoder's input"
    )
    advaug_candidates: int = setting(10, "best words of the proposal that an attack tries", low=2)
    advaug_proposal: PROPOSALS = setting("bilm", "what proposes source words")  # type: ignore[valid-type]
    advaug_tgt_lm_share: float = setting(
        0.0, "share of a target LM in the proposal of target words; AdvGen has 0.5", high=1
    )
    advaug_synthetic_part: Optional[int] = setting(
        None, "the first part of the training split that is back-translated: 1 for train1", low=1
    )
    advaug_synthetic_src_ratio: float = setting(0.10, "source ratio of those pairs", high=1)
    advaug_synthetic_tgt_ratio: float = setting(0.10, "target ratio of those pairs", high=1)
    advaug_curriculum_half_life: Optional[float] = setting(
        None,
        "updates after which adv keeps half of its sentences; 0 keeps all "
        "(default: 2.5 times --max-update, or 100,000 without one)",
    )
    advaug_curriculum_rank: RANKINGS = setting(  # type: ignore[valid-type]
        "kl", "the loss by which the curriculum ranks sentences; the paper has cross-entropy"
    )
    advaug_max_update: int = II("optimization.max_update")


@dataclass
class AugmentedTranslationConfig(SharedConfig, TranslationConfig):
    augment: str = setting("none", "the augmentations, each with its options: typos:prob=0.1,sca")
    augment_prob: float = setting(0.15, "probability that a word or a sentence is picked", high=1)
    augment_side: SIDES = setting(  # type: ignore[valid-type]
        "both", "both means every side that the augmentation can act on"
    )
    augment_source_lm: Optional[str] = setting(None, "checkpoint of a causal source LM")
    augment_target_lm: Optional[str] = setting(None, "checkpoint of a causal target LM")
    augment_temperature: float = setting(1.0, "divides the LM's logits", low=0.001)
    augment_top_k: int = setting(0, "keep only the LM's best words; 0 keeps all")
    augment_swap_window: int = setting(3, "the most places that swap moves a token")
    augment_bpe_codes: Optional[str] = setting(
        None, "the source's subword-nmt codes, for bpe-dropout (default: those of prepare)"
    )
    advaug_seed: int = II("common.seed")
