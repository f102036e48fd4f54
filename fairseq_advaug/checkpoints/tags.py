"""The special symbols that a task puts around sentences, such as multilingual models' tags."""

from dataclasses import dataclass
from typing import Any

_END = "</s>"


@dataclass(frozen=True)
class Tags:
    """The defaults are those of `--task translation`."""

    before_source: tuple[str, ...] = ()
    after_source: tuple[str, ...] = (_END,)
    decoder_start: str = _END
    before_target: tuple[str, ...] = ()
    after_target: tuple[str, ...] = (_END,)

    def source(self, pieces: list[str]) -> list[str]:
        return [*self.before_source, *pieces, *self.after_source]

    def target(self, pieces: list[str]) -> list[str]:
        return [*self.before_target, *pieces, *self.after_target]

    def strip(self, output: list[str]) -> list[str]:
        """A decoder's output without any of these symbols."""
        special = {"<s>", _END, self.decoder_start, *self.before_target, *self.after_target}
        return [piece for piece in output if piece not in special]


def multilingual_tags(task: Any, source_lang: str, target_lang: str) -> Tags:
    """Of `--task translation_multi_simple_epoch`."""
    source_kind, target_kind = task.args.langtoks["main"]
    source = task.data_manager.get_encoder_langtok(source_lang, target_lang, source_kind)
    target = task.data_manager.get_decoder_langtok(target_lang, target_kind)
    source = () if source is None else (task.source_dictionary[source],)
    target = () if target is None else (task.target_dictionary[target],)
    if task.args.lang_tok_replacing_bos_eos:
        return Tags(after_source=source or (_END,), decoder_start=target[0] if target else _END)
    return Tags(before_source=source, before_target=target)


def mbart_tags(task: Any, source_lang: str, target_lang: str) -> Tags:
    """Of `--task translation_from_pretrained_bart`."""
    start = ("<s>",) if task.args.prepend_bos else ()
    source, target = f"[{source_lang}]", f"[{target_lang}]"
    return Tags(start, (_END, source), target, start, (_END, target))
