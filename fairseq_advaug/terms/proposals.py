"""Where an attack's candidate words come from: `--advaug-proposal`."""

from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from fairseq_advaug.common import logs
from fairseq_advaug.common.flags import AdvAugCriterionConfig
from fairseq_advaug.errors import UsageError
from fairseq_advaug.lm.bidirectional import BidirectionalLM
from fairseq_advaug.model.prediction import Prediction
from fairseq_advaug.ops.products import linear_any_rows
from fairseq_advaug.terms.step import Step


@torch.no_grad()
def neighbours(tokens: Tensor, table: Tensor) -> Prediction:
    """Scores each word by its cosine with the token, in the table [V, D]."""
    directions = functional.normalize(table.float()).to(table.dtype)
    return Prediction(directions[tokens], partial(linear_any_rows, weight=directions))


class Proposals(nn.Module):
    def __init__(self, cfg: AdvAugCriterionConfig, task: Any) -> None:
        super().__init__()
        self.kind, self.task = str(cfg.advaug_proposal), task
        self.sides = ["source", "target"] if cfg.advaug_tgt_lm_share else ["source"]
        if self.kind == "neighbours" and cfg.advaug_tgt_lm_share:
            raise UsageError("--advaug-tgt-lm-share needs --advaug-proposal bilm or frozen-lm")
        self.joint = nn.ModuleDict()
        for side in self.sides:
            if self.kind == "bilm":
                self.joint[side] = BidirectionalLM(cfg, getattr(task, f"{side}_dictionary"))
            elif self.kind == "frozen-lm" and not getattr(task, "lm_paths", {}).get(side):
                raise UsageError(
                    "--advaug-proposal frozen-lm needs --task augmented_translation and "
                    f"--augment-{side}-lm; train one with `fairseq-advaug train-lm`"
                )

    def forward(self, step: Step) -> Tensor | float:
        """Give the step's sides their predictions, and return the loss of the joint LMs."""
        total: Tensor | float = 0.0
        execution = step.passes.execution
        for side in self.sides:
            words, table = getattr(step, side), getattr(step.passes, f"{side}_table")
            if self.kind == "bilm":
                prediction, loss = self.joint[side](words, table, execution)
                logs.add_share(step.logs, "lm_nll", loss, words.ordinary.sum())
                total = total + loss
            elif self.kind == "frozen-lm":
                prediction = self.task.frozen_lm(side).predict(words.tokens, table, execution)
            else:
                prediction = neighbours(words.tokens, table.weight)
            setattr(step, side, replace(words, prediction=prediction))
        return total
