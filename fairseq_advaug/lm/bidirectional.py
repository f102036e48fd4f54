"""The LM that is trained with the translation model, and proposes words for its attack."""

from functools import partial

from fairseq.data import Dictionary
from fairseq.models.transformer import Embedding, TransformerConfig, TransformerDecoderBase
from torch import Tensor, nn
from torch.nn import functional

from fairseq_advaug.common.flags import JointLMConfig
from fairseq_advaug.common.untyped import FairseqModule
from fairseq_advaug.errors import UsageError
from fairseq_advaug.model.execution import Execution
from fairseq_advaug.model.heads import FusedHead, PlainHead
from fairseq_advaug.model.inputs import Side
from fairseq_advaug.model.paths import decoder_for
from fairseq_advaug.model.prediction import Prediction
from fairseq_advaug.model.words import Words
from fairseq_advaug.ops.padding import reversal, shift_right, take_positions
from fairseq_advaug.ops.targets import Labels


def _causal_stack(cfg: JointLMConfig, dictionary: Dictionary) -> FairseqModule:
    """A decoder without table or output layer: it is given embeddings, and returns states."""
    shape = TransformerConfig()
    shape.dropout = cfg.advaug_lm_dropout
    shape.decoder.layers = cfg.advaug_lm_layers
    shape.decoder.embed_dim = shape.decoder.output_dim = cfg.advaug_lm_embed_dim
    shape.decoder.ffn_embed_dim = cfg.advaug_lm_ffn_embed_dim
    shape.decoder.attention_heads = cfg.advaug_lm_attention_heads
    no_table = nn.Identity()
    vars(no_table).update(embedding_dim=cfg.advaug_lm_embed_dim, padding_idx=dictionary.pad())
    return TransformerDecoderBase(
        shape, dictionary, no_table, no_encoder_attn=True, output_projection=nn.Identity()
    )


class BidirectionalLM(nn.Module):
    """Two causal Transformers, one in each direction, whose states are added before one softmax."""

    def __init__(self, cfg: JointLMConfig, dictionary: Dictionary) -> None:
        super().__init__()
        self.width = cfg.advaug_lm_embed_dim
        if self.width % cfg.advaug_lm_attention_heads:
            raise UsageError("--advaug-lm-attention-heads must divide --advaug-lm-embed-dim")
        self.table = None
        if not cfg.advaug_lm_share_embeddings:
            self.table = Embedding(len(dictionary), self.width, dictionary.pad())
        self.left_to_right = _causal_stack(cfg, dictionary)
        self.right_to_left = _causal_stack(cfg, dictionary)

    def forward(
        self, words: Words, model_table: nn.Embedding, execution: Execution
    ) -> tuple[Prediction, Tensor]:
        """What it expects at each position from all the others, and its summed loss."""
        table = model_table if self.table is None else self.table
        if table.embedding_dim != self.width:
            raise UsageError(
                f"--advaug-lm-share-embeddings needs --advaug-lm-embed-dim {table.embedding_dim}"
            )
        states = self.states(words, table, execution)
        head: FusedHead | PlainHead
        if execution.fast:
            head = FusedHead(table.weight, execution)
        else:
            head = PlainHead(partial(functional.linear, weight=table.weight), execution)
        loss = head.score(states, [Labels(words.tokens, words.ordinary.float())]).total
        return Prediction(states.detach(), head.logits), loss

    def states(self, words: Words, table: nn.Embedding, execution: Execution) -> Tensor:
        mask = words.tokens.ne(words.vocabulary.pad)

        def read(stack: FairseqModule, tokens: Tensor, name: str) -> Tensor:
            before = Side(table(shift_right(tokens, words.vocabulary.eos)), mask)
            return decoder_for(stack, execution, f"{name} LM")(before, None, None, True).hidden

        backwards = reversal(mask)
        from_right = read(self.right_to_left, words.tokens.gather(1, backwards), "right-to-left")
        from_left = read(self.left_to_right, words.tokens, "left-to-right")
        return from_left + take_positions(from_right, backwards)
