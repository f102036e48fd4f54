"""`advaug_transformer` and its sizes."""

from argparse import Namespace

from fairseq.models import register_model, register_model_architecture
from fairseq.models.transformer import TransformerModel, transformer_legacy

from fairseq_advaug.model.wrapper import TakesEmbeddings


@register_model("advaug_transformer")
class AdvAugTransformerModel(TakesEmbeddings, TransformerModel):
    """The stock Transformer, with the same state-dict keys, whose forward takes embeddings."""


def advaug_transformer_tiny(args: Namespace) -> None:
    sizes = {"layers": 3, "embed_dim": 128, "ffn_embed_dim": 256, "attention_heads": 4}
    for side in ("encoder", "decoder"):
        for name, size in sizes.items():
            setattr(args, f"{side}_{name}", getattr(args, f"{side}_{name}", size))
    transformer_legacy.base_architecture(args)


for _name, _defaults in {
    "advaug_transformer": transformer_legacy.base_architecture,
    "advaug_transformer_tiny": advaug_transformer_tiny,
    "advaug_transformer_iwslt": transformer_legacy.transformer_iwslt_de_en,
    "advaug_transformer_base": transformer_legacy.base_architecture,
    "advaug_transformer_big": transformer_legacy.transformer_vaswani_wmt_en_de_big,
}.items():
    register_model_architecture("advaug_transformer", _name)(_defaults)
