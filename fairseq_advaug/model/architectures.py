"""`advaug_transformer` and its sizes."""

import functools
from argparse import Namespace
from collections.abc import Callable

from fairseq.models import register_model, register_model_architecture
from fairseq.models.transformer import TransformerModel, transformer_legacy
from omegaconf import DictConfig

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


def _also_under_hydra(defaults: Callable[[Namespace], None]) -> Callable[[Namespace], None]:
    """In omegaconf 2.0 a missing key reads as None, so no default of `getattr` would apply."""

    @functools.wraps(defaults)
    def apply(args: Namespace | DictConfig) -> None:
        if isinstance(args, Namespace):
            return defaults(args)
        filled = Namespace(base_layers=0)  # fairseq's trainer asks for it in the same way.
        vars(filled).update({str(key): value for key, value in args.items()})
        defaults(filled)
        for key in sorted(vars(filled).keys() - args.keys()):
            args[key] = getattr(filled, key)

    return apply


for _name, _defaults in {
    "advaug_transformer": transformer_legacy.base_architecture,
    "advaug_transformer_tiny": advaug_transformer_tiny,
    "advaug_transformer_iwslt": transformer_legacy.transformer_iwslt_de_en,
    "advaug_transformer_base": transformer_legacy.base_architecture,
    "advaug_transformer_big": transformer_legacy.transformer_vaswani_wmt_en_de_big,
}.items():
    register_model_architecture("advaug_transformer", _name)(_also_under_hydra(_defaults))
