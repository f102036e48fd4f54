"""`--arch advaug_pretrained`: the model that the prepared folder names."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Optional

import torch
from fairseq import utils
from fairseq.dataclass import FairseqDataclass
from fairseq.models import FairseqEncoderDecoderModel, register_model
from omegaconf import II
from torch import Tensor, nn

from fairseq_advaug.common.flags import check_ranges, setting
from fairseq_advaug.errors import UsageError
from fairseq_advaug.fairseq_patches.building import is_for_checkpoint
from fairseq_advaug.model.pretrained import tables
from fairseq_advaug.model.pretrained.lora import add_lora
from fairseq_advaug.model.pretrained.stacks import PretrainedDecoder, PretrainedEncoder
from fairseq_advaug.model.wrapper import TakesEmbeddings
from fairseq_advaug.pretrained import hub
from fairseq_advaug.pretrained.description import Description

ARCH = "advaug_pretrained"
_LAST = "checkpoint_last.pt"


@dataclass
class PretrainedConfig(FairseqDataclass):
    dropout: Optional[float] = setting(None, "default: the model's own", high=1)
    advaug_lora_rank: int = setting(0, "train LoRA of this rank in place of the weights; 0 is off")
    advaug_lora_alpha: Optional[float] = setting(
        None, "LoRA's change is scaled by this over the rank (default: twice the rank)", low=0.001
    )
    advaug_freeze_embeddings: bool = setting(
        False, "of the tables, train only the rows of new tags and characters; LoRA implies it"
    )
    # What fairseq-train is going to do with the model. Not bool, as in `SharedConfig`.
    training_fp16: Any = II("common.fp16")
    training_amp: Any = II("common.amp")
    training_folder: Any = II("checkpoint.save_dir")
    training_restores: Any = II("checkpoint.restore_file")
    training_starts_from: Any = II("checkpoint.finetune_from_model")


def _checkpoint_follows(cfg: PretrainedConfig) -> bool:
    """Then the original weights are not fetched, so a checkpoint loads without a network."""
    if is_for_checkpoint():
        return True
    restored = cfg.training_restores
    restored = os.path.join(cfg.training_folder, _LAST) if restored == _LAST else restored
    return any(os.path.isfile(path or "") for path in (restored, cfg.training_starts_from))


def skeleton(description: Description, **changes: Any) -> Any:
    """transformers' model, with weights that are still to be filled in."""
    transformers = hub.import_extra()
    from transformers.initialization import no_init_weights

    config = description.model_config(**changes)
    with hub.quietly(), no_init_weights(), torch.random.fork_rng(devices=[]):
        return transformers.AutoModelForSeq2SeqLM.from_config(
            config, dtype=torch.float32, trust_remote_code=False
        )


@register_model(ARCH, dataclass=PretrainedConfig)
class PretrainedModel(TakesEmbeddings, FairseqEncoderDecoderModel):
    """A checkpoint holds all of its weights, the frozen ones too."""

    has_weights = False

    @classmethod
    def build_model(cls, cfg: PretrainedConfig, task: Any) -> "PretrainedModel":
        folder = Path(utils.split_paths(task.cfg.data)[0])
        description = Description.load(folder)
        _check(cfg, task, description, folder)
        original = None if _checkpoint_follows(cfg) else description.load_original(folder)
        return cls.of(cfg, task.source_dictionary, description, original)

    @classmethod
    def of(
        cls, cfg: PretrainedConfig, dictionary: Any, description: Description, original: Any = None
    ) -> "PretrainedModel":
        """Without the `original`, its weights must come from `load_state_dict`."""
        # With LayerDrop, which M2M100 has, ranks would wait for each other's skipped layers.
        changes: dict[str, Any] = {k: 0.0 for k in description.config if k.endswith("_layerdrop")}
        if cfg.dropout is not None:
            changes[description.family.dropout_setting] = cfg.dropout
        empty = skeleton(description, **changes)
        family, bodies = description.family(empty.config), _bodies(empty)
        if original is not None:
            rows = [table.detach() for table in hub.tables_of(original)]
            for body, source in zip(bodies, _bodies(original), strict=True):
                body.load_state_dict(source.state_dict(), assign=True)
        if rank := cfg.advaug_lora_rank:
            for body in bodies:
                add_lora(body, rank, cfg.advaug_lora_alpha or 2 * rank)

        own: dict[int, Any] = {}
        for index in set(description.tied_to):
            if original is None:
                values = torch.empty(len(dictionary), empty.config.d_model)
            else:
                values = tables.starting_rows(description, rows[index])
            own[index] = _table(values, cfg, description)
        source, target, output = (own[index] for index in description.tied_to)
        bias = torch.empty(len(dictionary)) if description.has_bias else None
        if bias is not None and original is not None:
            bias = tables.starting_bias(description, hub.bias_of(original))

        before, after, start = (
            [description.ids.index(each) for each in ids]
            for ids in vars(description.frame).values()
        )
        model = cls(
            PretrainedEncoder(dictionary, family, bodies[0], source, (before, after)),
            PretrainedDecoder(
                dictionary, family, bodies[1], (target, output), bias, start, len(before)
            ),
        )
        model.has_weights = original is not None
        return model.train()

    def set_num_updates(self, num_updates: int) -> None:
        self.num_updates = num_updates

    def load_state_dict(self, state_dict: Any, *args: Any, **kwargs: Any) -> Any:
        if state_dict.keys() != self.state_dict().keys():
            raise UsageError(
                "the checkpoint has other parts than this model; give --advaug-lora-rank and "
                "--advaug-freeze-embeddings as in its training, or start from its bundle"
            )
        self.has_weights = True
        return super().load_state_dict(state_dict, *args, **kwargs)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        if not self.has_weights:
            raise UsageError(
                f"--save-dir has a {_LAST} that fairseq did not load; name another folder"
            )
        return super().forward(*args, **kwargs)


def _bodies(model: Any) -> list[nn.Module]:
    """The encoder and the decoder, which lose their tables."""
    bodies = [model.get_encoder(), model.get_decoder()]
    for body in bodies:
        body.embed_tokens = None
    return bodies


def _table(rows: Tensor, cfg: PretrainedConfig, description: Description) -> nn.Module:
    is_frozen = cfg.advaug_freeze_embeddings or cfg.advaug_lora_rank > 0
    if is_frozen and description.new:
        return tables.MostlyFrozenTable(rows, len(description.new))
    table = tables.Table(rows).requires_grad_(not is_frozen)
    if description.family.starts_from_zeros and not is_frozen:
        table.keep_padding_row()
    return table


def _check(cfg: PretrainedConfig, task: Any, description: Description, folder: Path) -> None:
    check_ranges(cfg, PretrainedConfig)
    if cfg.advaug_lora_alpha is not None and not cfg.advaug_lora_rank:
        raise UsageError("--advaug-lora-alpha has no effect without --advaug-lora-rank")
    source, target = description.langs
    if [task.cfg.source_lang, task.cfg.target_lang] != description.langs:
        raise UsageError(
            f"{folder} has the tags and prefix for {source} to {target}; give -s {source} "
            f"-t {target}, or prepare the text again for another direction"
        )
    if {len(task.source_dictionary), len(task.target_dictionary)} != {len(description.ids)}:
        raise UsageError(
            f"the dictionaries of {folder} are not those of {description.name}; restore them, "
            "and use --task translation or augmented_translation"
        )
    if str(task.cfg.left_pad_target) == "True":
        raise UsageError("a pretrained model pads its target on the right; drop --left-pad-target")
    is_half = not is_for_checkpoint() and True in (cfg.training_fp16, cfg.training_amp)
    if is_half and description.family.overflows_in_fp16:
        raise UsageError(f"{description.name} overflows in fp16; give --advaug-bf16 instead")
