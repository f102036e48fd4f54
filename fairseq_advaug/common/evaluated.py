"""The settings that fairseq passes to `eval`, and the check that they hold only plain values.

A checkpoint stores every setting, and an experiment file can give any. So without this check,
either would run its author's code. A test compares the list with fairseq's source.
"""

import ast
import re
from collections.abc import Iterable
from typing import Any

from fairseq_advaug.errors import UsageError

EVALUATED = frozenset(
    """
    adaptive_input_cutoff adaptive_softmax_cutoff character_filters
    xformers_att_config encoder_xformers_att_config decoder_xformers_att_config
    encoder_layers decoder_layers encoder_attention decoder_attention self_attention
    gated_attention project_input downsample pretrained
    encoder_kernel_size_list decoder_kernel_size_list encoder_glu decoder_glu weight_softmax
    conv_feature_layers conv_aggregator_layers feature_encoder_spec wer_args
    left_pad_source left_pad_target extra_data extra_lang_pairs langtoks sampling_weights
    adam_betas adamax_betas adafactor_eps lamb_betas model_overrides
    pipeline_balance pipeline_devices pipeline_encoder_balance pipeline_encoder_devices
    pipeline_decoder_balance pipeline_decoder_devices
    """.split()  # noqa: SIM905
)
# Without these, a text can neither call anything nor turn into a text that does.
_ACTIVE_CHARACTERS = re.compile(r"[()\[\]{}$%\\]")
# Enough for fconv's `[(512, 3)] * 9 + [(1024, 3)] * 4`.
_PLAIN_NODES = (
    *(ast.Expression, ast.Constant, ast.Name, ast.Load, ast.List, ast.Tuple, ast.Dict),
    *(ast.BinOp, ast.Add, ast.Mult, ast.UnaryOp, ast.USub),
)
# OmegaConf's `${oc.env:HOME}` reads the environment, and `${oc.create:...}` makes new settings.
_RESOLVER = re.compile(r"\$\{[^:]*:")
_SHELL_FLAGS = re.compile(r"post_save_script=.|dataset_impl=fasta")  # fairseq starts a program.


class HoldsCode(UsageError):
    def __init__(self, setting: str, where: str = "the checkpoint") -> None:
        super().__init__(
            f"{where} holds code in its setting {setting}, which is never run; "
            "use a checkpoint from someone you trust"
        )
        self.setting = setting


def _is_plain(value: Any) -> bool:
    if type(value) in (list, tuple, dict, int, float, bool, type(None)):
        return True  # `eval` takes none of these. It does take bytes, and numpy's arrays.
    if type(value) is not str:
        return False
    if not _ACTIVE_CHARACTERS.search(value):
        return True
    try:
        nodes = list(ast.walk(ast.parse(value.strip(), mode="eval")))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    # A quoted text loses its quotes on its way through Hydra, and may be evaluated after that.
    texts = (node.value for node in nodes if isinstance(node, ast.Constant))
    return all(isinstance(node, _PLAIN_NODES) for node in nodes) and not any(
        isinstance(text, bytes) or (isinstance(text, str) and _ACTIVE_CHARACTERS.search(text))
        for text in texts
    )


def _holds_code(name: str, value: Any) -> bool:
    has_resolver = isinstance(value, str) and _RESOLVER.search(value) is not None
    return has_resolver or (name in EVALUATED and not _is_plain(value))


def refuse_code_in_settings(settings: Any, name: str = "") -> None:
    """`settings` are a checkpoint's, in dicts and lists at any depth."""
    if _holds_code(name, settings):
        raise HoldsCode(name)
    if isinstance(settings, dict):
        for key, value in settings.items():
            refuse_code_in_settings(value, str(key))
    elif isinstance(settings, list):
        for value in settings:
            refuse_code_in_settings(value, name)


def refuse_code_in_flag(flag: str, values: Iterable[str]) -> None:
    """For a flag of fairseq, with or without its dashes. Call it before fairseq's parser."""
    name = flag.lstrip("-").replace("-", "_")
    for value in values:
        if _holds_code(name, value) or _SHELL_FLAGS.match(f"{name}={value}"):
            raise UsageError(
                f"--{name.replace('_', '-')} {value!r} would run as code; give a plain value"
            )
