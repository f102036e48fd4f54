"""`prepare --pretrained`: the model's own pieces take the place of learned subwords."""

import logging
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from fairseq_advaug.common.lines import progress, read_lines
from fairseq_advaug.corpus.record import Settings
from fairseq_advaug.corpus.vocabularies import commonest, words_file
from fairseq_advaug.errors import UsageError
from fairseq_advaug.pretrained import extension, hub
from fairseq_advaug.pretrained.description import ABSENT, Description, Frame, NewPiece
from fairseq_advaug.pretrained.pieces import OwnPieces, symbol_of, write_archive
from fairseq_advaug.pretrained.tags import LanguageTags, Tag
from fairseq_advaug.text.subwords import WORD_START

logger = logging.getLogger(__name__)

# What the model's tokeniser settles. Words are split at spaces alone, and it does the rest.
_SETTLED: dict[str, Any] = {
    "tokenizer": "none",
    "lowercase": False,
    "inline_casing": False,
    "bpe_merges": 0,
    "sentencepiece": 0,
    "joined_dictionary": True,
    "fallback": "characters",
}


def pretrained_settings(given: dict[str, Any]) -> Settings:
    for name in _SETTLED:
        if given.get(name, _SETTLED[name]) != _SETTLED[name]:
            flag = f"--{name.replace('_', '-')}"
            raise UsageError(f"--pretrained takes the model's own tokeniser; leave out {flag}")
    return Settings(**given | _SETTLED)


class Original:
    """Creating one checks the model, the languages and the prefix, before any slow work."""

    def __init__(self, settings: Settings) -> None:
        self.settings, self.name = settings, hub.full_name(settings.pretrained or "")
        self.config = hub.load_config(self.name)
        self.revision = hub.revision_of(self.name)
        self.tokenizer = hub.load_tokenizer(self.name, self.revision)
        if not self.config.vocab_size // 2 <= len(self.tokenizer) <= self.config.vocab_size:
            raise UsageError(
                f"the tokeniser of {self.name} has {len(self.tokenizer):,} pieces for the model's "
                f"{self.config.vocab_size:,} rows; save the model's own tokeniser there too"
            )
        tags, prefix = LanguageTags(self.tokenizer, self.name), settings.source_prefix
        self.tags = (
            tags.choose("source", settings.source_lang, settings.source_related),
            tags.choose("target", settings.target_lang, settings.target_related, prefix),
        )
        for side, lang in zip(("source", "target"), settings.langs, strict=True):
            if getattr(settings, f"{side}_related") and hasattr(self.tokenizer, f"{side}_lang"):
                setattr(self.tokenizer, f"{side}_lang", lang)  # What a Marian model is for now.
        written = [tag.token for tag in self.tags if tag and tag.in_prefix]
        self.prefix = "".join(f"{word} " for word in [*written, *prefix.split()])
        tasks = getattr(self.config, "task_specific_params", None) or {}
        usual = [each.get("prefix") for task, each in tasks.items() if "translation" in task]
        if not self.prefix and any(usual):
            logger.warning(
                f"warning: {self.name} is used to a prefix, as in --source-prefix '{usual[0]}'"
            )
        if settings.trim_keep and not Path(settings.trim_keep).is_file():
            raise UsageError(f"--trim-keep {settings.trim_keep} not found; name a file of raw text")

    def write(self, scratch: Path, folder: Path) -> None:
        """The tokeniser, the description and the dictionaries, from the words in `scratch`."""
        sides = [_count_words(words_file(scratch, "train", lang)) for lang in self.settings.langs]
        new = self._new_characters(sides) + self._new_tags()
        special = [tag.token for tag in self.tags if tag and tag.related and not tag.in_prefix]
        plain = [each.token for each in new if each.token not in special]
        tokenizer = extension.extended(self.tokenizer, plain, special, scratch / "tokenizer")
        write_archive(scratch / "tokenizer", folder)
        pieces = OwnPieces(tokenizer)
        description = self._describe(pieces, new)
        if self.settings.trim_vocabulary:
            description = replace(description, kept=self._needed(pieces, sides, description))
            logger.info(f"trimming keeps {len(description.ids):,} of {description.size:,} pieces")
        description.save(folder)
        dictionary = pieces.dictionary(description)
        for lang in self.settings.langs:
            dictionary.save(str(folder / f"dict.{lang}.txt"))
        for label, ids in vars(description.frame).items():
            if ids:
                tokens = " ".join(tokenizer.convert_ids_to_tokens(ids))
                logger.info(f"{label.replace('_', ' ')}: {tokens}")

    def _new_characters(self, sides: Sequence[Counter[str]]) -> list[NewPiece]:
        tokenizer, missing = self.tokenizer, set[str]()
        for is_target, words in zip((False, True), sides, strict=True):
            texts = [*words, *([] if is_target else self.settings.source_prefix.split())]
            missing |= extension.missing_tokens(tokenizer, texts, is_target)
        counts = Counter(c for words in sides for word in words.elements() for c in word)
        if missing:
            listed = commonest(Counter({token: counts[token] for token in sorted(missing)}))
            logger.info(f"added {len(missing):,} pieces that the tokeniser lacked: {listed}")
        vocabulary = tokenizer.get_vocab()

        def start(token: str) -> int:
            """From the letter without its marks, if the model has that."""
            bare = unicodedata.normalize("NFD", token)[0]
            return vocabulary.get(bare, vocabulary.get(bare.lower(), tokenizer.unk_token_id))

        return [NewPiece(token, start(token)) for token in sorted(missing)]

    def _new_tags(self) -> list[NewPiece]:
        return [
            NewPiece(tag.token, self.tokenizer.convert_tokens_to_ids(tag.related), is_tag=True)
            for tag in self.tags
            if tag and tag.related
        ]

    def _describe(self, pieces: OwnPieces, new: list[NewPiece]) -> Description:
        model, tokenizer = hub.load_model(self.name, self.revision), pieces.tokenizer
        tables = [table.data_ptr() for table in hub.tables_of(model)]
        description = Description(
            name=self.name,
            revision=self.revision,
            digest=hub.weights_digest(model),
            langs=list(self.settings.langs),
            tags=[None if tag is None or tag.in_prefix else tag.language for tag in self.tags],
            prefix=self.prefix,
            frame=Frame([], [], []),
            specials=[tokenizer.pad_token_id, tokenizer.eos_token_id, tokenizer.unk_token_id],
            first_new=extension.first_new_id(self.tokenizer),
            new=new,
            tied_to=[tables.index(table) for table in tables],
            has_bias=bool(hub.bias_of(model).any()),
            config=model.config.to_diff_dict(),
            generation=model.generation_config.to_diff_dict(),
        )
        start = model.generation_config.decoder_start_token_id
        start = tokenizer.pad_token_id if start is None else description.moved(start)
        frame = _frame(tokenizer, self.tags, self.prefix, start)
        taken = {*description.specials, *description.new_ids, *frame.ids, *pieces.ids.values()}
        spare = [tokenizer.bos_token_id, *reversed(range(description.size))]
        first = next((each for each in spare if each is not None and each not in taken), ABSENT)
        return replace(
            description,
            frame=frame,
            specials=[first, *description.specials],
            has_bias=description.has_bias or first == ABSENT,
        )

    def _needed(
        self, pieces: OwnPieces, sides: Sequence[Counter[str]], description: Description
    ) -> list[int]:
        """Held-out text has no say, since a vocabulary made of its words would flatter scores."""
        further = _count_words(Path(self.settings.trim_keep)) if self.settings.trim_keep else {}
        tokens = {WORD_START, *map(chr, range(256))}  # Latin-1, and so all of ByT5's bytes.
        for is_target, words in zip((False, True), sides, strict=True):
            for word in {*words, *further}:
                tokens.update(extension.spell(pieces.tokenizer, word, is_target))
        # With their characters, any word in these alphabets can be spelt.
        letters = {case for token in tokens for c in token for case in (c, c.upper(), c.lower())}
        tokens |= letters | {WORD_START + letter for letter in letters}
        ids = {pieces.ids[symbol] for symbol in map(symbol_of, tokens) if symbol in pieces.ids}
        return sorted(ids | set(description.frame.ids))


def _frame(tokenizer: Any, tags: Sequence[Tag | None], prefix: str, start: int) -> Frame:
    word = tokenizer.encode("a", add_special_tokens=False)
    before = tokenizer.encode(f"{prefix}a", add_special_tokens=False)[: -len(word)]
    source, target = (
        [tokenizer.convert_tokens_to_ids(tag.token)] if tag and not tag.in_prefix else []
        for tag in tags
    )
    if source and not tokenizer.prefix_tokens:  # mBART-25, and NLLB as it was first published.
        is_mbart = type(tokenizer).__name__ == "MBartTokenizer"
        return Frame(before, source, target if is_mbart else [start, *target])
    return Frame([*source, *before], [], [tokenizer.eos_token_id, *target] if target else [start])


def _count_words(path: Path) -> Counter[str]:
    lines = progress(read_lines(path), f"counting {path.name}")
    return Counter(word for line in lines for word in line.split())


def report_changes(splits: Iterable[str], settings: Settings, scratch: Path, folder: Path) -> None:
    """Count the characters that do not come back, such as those that the tokeniser normalises."""
    for lang in settings.langs:
        segmenter = settings.segmenter_for(folder, lang)
        for split in splits:
            changed: Counter[str] = Counter()
            for word, count in _count_words(words_file(scratch, split, lang)).items():
                pieces = segmenter.split([word])
                # Unknown characters have a warning of their own.
                unknown = [piece for piece in pieces if not segmenter.can_make(piece)]
                restored = "".join([*segmenter.join(pieces), *unknown])
                for character, times in (Counter(word) - Counter(restored)).items():
                    changed[character] += times * count
            if changed:
                logger.warning(
                    f"warning: {split}.{lang}: the model's tokeniser changes or drops "
                    f"{commonest(changed)}"
                )
