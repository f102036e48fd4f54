"""Which tags each of fairseq's multilingual tasks puts around sentences."""

from typing import Any

from fairseq_advaug.text.tags import END, Tags


def multilingual_tags(task: Any, source_lang: str, target_lang: str) -> Tags:
    """Of `--task translation_multi_simple_epoch`."""
    source_kind, target_kind = task.args.langtoks["main"]
    source = task.data_manager.get_encoder_langtok(source_lang, target_lang, source_kind)
    target = task.data_manager.get_decoder_langtok(target_lang, target_kind)
    source = () if source is None else (task.source_dictionary[source],)
    target = () if target is None else (task.target_dictionary[target],)
    if task.args.lang_tok_replacing_bos_eos:
        return Tags(after_source=source or (END,), decoder_start=target[0] if target else END)
    return Tags(before_source=source, before_target=target)


def mbart_tags(task: Any, source_lang: str, target_lang: str) -> Tags:
    """Of `--task translation_from_pretrained_bart`."""
    start = ("<s>",) if task.args.prepend_bos else ()
    source, target = f"[{source_lang}]", f"[{target_lang}]"
    return Tags(start, (END, source), target, start, (END, target))
