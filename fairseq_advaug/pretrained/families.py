"""One adapter for each family of models: all that the rest of the code must know of its ways."""

import math
from typing import Any, ClassVar

from fairseq_advaug.errors import UsageError


class Family:
    """What the descendants of BART have in common."""

    dropout_setting: ClassVar[str] = "dropout"
    projections: ClassVar[tuple[str, str]] = ("q_proj", "k_proj")  # Of queries and of keys.
    learning_rate: ClassVar[float] = 5e-5  # For fine-tuning all weights with Adam.
    overflows_in_fp16: ClassVar[bool] = False
    starts_from_zeros: ClassVar[bool] = False  # Whether the padding symbol's row must not learn.

    def __init__(self, config: Any) -> None:
        self.config = config

    def encoder_scale(self) -> float:
        """Turns a row of the table into what the encoder takes as `inputs_embeds`."""
        return math.sqrt(self.config.d_model) if self.config.scale_embedding else 1.0

    def decoder_scale(self) -> float:
        return self.encoder_scale()

    def output_scale(self) -> float:
        """Multiplies the decoder's states before the output layer."""
        return 1.0

    def last_cross_attention(self, decoder: Any) -> Any:
        return decoder.layers[-1].encoder_attn

    def positions(self) -> int:
        return self.config.max_position_embeddings


class M2M100(Family):
    """NLLB too. Positions that are made from embeddings count pads, so pads go on the right."""


class MBart(Family):
    """mBART-25 and mBART-50 differ only in where their tokenisers put the tags."""


class Marian(Family):
    """OPUS-MT. Marian itself and CTranslate2 start the decoder from zeros, in place of `<pad>`."""

    starts_from_zeros = True

    def __init__(self, config: Any) -> None:
        super().__init__(config)
        if not config.share_encoder_decoder_embeddings:
            raise UsageError(
                f"{config.name_or_path} is a Marian model with a vocabulary for each side; "
                "name one with a joint vocabulary, as most of OPUS-MT has"
            )

    def decoder_scale(self) -> float:
        return 1.0  # The decoder scales what it is given, though the encoder does not.


class T5(Family):
    """mT5, ByT5 and MADLAD too."""

    dropout_setting = "dropout_rate"
    projections = ("q", "k")
    learning_rate = 3e-4
    overflows_in_fp16 = True

    def encoder_scale(self) -> float:
        return 1.0

    def output_scale(self) -> float:
        scales = getattr(self.config, "scale_decoder_outputs", False)
        return self.config.d_model**-0.5 if scales else 1.0

    def last_cross_attention(self, decoder: Any) -> Any:
        return decoder.block[-1].layer[1].EncDecAttention

    def positions(self) -> int:
        return 100_000  # They are relative, so only the task's limit holds.


FAMILIES: dict[str, type[Family]] = {
    "m2m_100": M2M100,
    "marian": Marian,
    "mbart": MBart,
    "mt5": T5,
    "t5": T5,
}


def family_named(model_type: str | None, name: str) -> type[Family]:
    if model_type not in FAMILIES:
        raise UsageError(
            f"{name} is of the family '{model_type}', which has no adapter; name a model of "
            "Marian, M2M100, NLLB, mBART or T5 (with mT5, ByT5 and MADLAD)"
        )
    return FAMILIES[model_type]
