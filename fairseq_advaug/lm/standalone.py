"""The joint LM as a model of its own, for `--task language_modeling --self-target`."""

from dataclasses import dataclass
from typing import Any

from fairseq.dataclass import FairseqDataclass
from fairseq.models import BaseFairseqModel, register_model
from torch import Tensor

from fairseq_advaug.common.flags import JointLMConfig
from fairseq_advaug.errors import UsageError
from fairseq_advaug.lm.bidirectional import BidirectionalLM
from fairseq_advaug.model.execution import Execution
from fairseq_advaug.model.from_flags import vocabulary_of
from fairseq_advaug.model.words import Words
from fairseq_advaug.ops.products import linear_any_rows


@dataclass
class StandaloneLMConfig(JointLMConfig, FairseqDataclass):
    pass


@register_model("advaug_bidirectional_lm", dataclass=StandaloneLMConfig)
class StandaloneLM(BaseFairseqModel):
    supported_targets = frozenset({"self"})

    def __init__(self, cfg: StandaloneLMConfig, task: Any) -> None:
        super().__init__()
        if cfg.advaug_lm_share_embeddings:
            raise UsageError("--advaug-lm-share-embeddings needs a translation model; leave it out")
        self.lm = BidirectionalLM(cfg, task.source_dictionary)
        self.vocabulary = vocabulary_of(task.source_dictionary)

    @classmethod
    def build_model(cls, cfg: StandaloneLMConfig, task: Any) -> "StandaloneLM":
        return cls(cfg, task)

    def forward(self, src_tokens: Tensor, **_: Any) -> tuple[Tensor, None]:
        """Logits [B, L, V] for each token, from all the others."""
        table = self.lm.table
        assert table is not None
        states = self.lm.states(Words(src_tokens, self.vocabulary), table, Execution())
        return linear_any_rows(states, table.weight), None

    def get_normalized_probs(self, net_output: Any, log_probs: bool, sample: Any = None) -> Tensor:
        return super().get_normalized_probs(net_output[0], log_probs)

    def max_positions(self) -> int:
        return self.lm.left_to_right.max_positions()
