"""Gives a tokeniser the characters and tags that it lacks.

They go into its own vocabulary. As "added tokens", characters would cut their words in two.
"""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from fairseq_advaug.errors import UsageError
from fairseq_advaug.pretrained import hub

_LOW_SCORE = -20.0  # A unigram model is to use a new character only where nothing else will do.


def reads_bytes(tokenizer: Any) -> bool:
    return type(tokenizer).__name__ == "ByT5Tokenizer"


def _sentencepiece(tokenizer: Any, is_target: bool) -> Any:
    if hasattr(tokenizer, "spm_source"):
        return tokenizer.spm_target if is_target else tokenizer.spm_source
    return tokenizer.sp_model


def spell(tokenizer: Any, text: str, is_target: bool) -> list[str]:
    """The tokens of bare text. In place of <unk> stand the characters that it would hide."""
    if tokenizer.is_fast:
        backend = tokenizer.backend_tokenizer
        backend.encode_special_tokens = True
        backend.no_truncation()  # A fine-tuned model's file often has both switched on.
        backend.no_padding()
        found = backend.encode(text, add_special_tokens=False)
        normalise = backend.normalizer.normalize_str if backend.normalizer else str
        unknown, last, tokens = tokenizer.unk_token_id, tokenizer.eos_token_id, list[str]()
        for number, (start, end) in zip(found.ids, found.offsets, strict=True):
            # T5's tokeniser gives an unknown character the id 2, which is MADLAD's </s>.
            if number == unknown or (number == last and text[start:end] != tokenizer.eos_token):
                tokens += "".join(normalise(text[start:end]).split())
            else:
                tokens.append(backend.id_to_token(number))
        return tokens
    if reads_bytes(tokenizer):
        return [chr(byte) for byte in text.encode()]
    model = _sentencepiece(tokenizer, is_target)
    return [
        token
        for piece in model.encode(text, out_type=str)
        for token in (piece if model.is_unknown(model.piece_to_id(piece)) else [piece])
    ]


def missing_tokens(tokenizer: Any, words: Iterable[str], is_target: bool) -> set[str]:
    found = {token for word in words for token in spell(tokenizer, word, is_target)}
    return found - tokenizer.get_vocab().keys()


def first_new_id(tokenizer: Any) -> int:
    if hasattr(tokenizer, "encoder"):  # M2M100's tags follow its pieces, wherever those end.
        count = len(tokenizer.encoder)
        return count - (tokenizer.pad_token_id == count - 1)  # CTranslate2 wants Marian's last.
    return max(tokenizer.get_vocab().values()) + 1


def extended(tokenizer: Any, pieces: Sequence[str], special: Sequence[str], folder: Path) -> Any:
    """Save it to `folder`, with the new `pieces` and then the `special` tokens, and load that."""
    first, before = first_new_id(tokenizer), tokenizer.get_vocab()
    tokenizer.save_pretrained(folder)
    if pieces and tokenizer.is_fast:
        _extend_backend(folder / "tokenizer.json", before, pieces)
    elif pieces:
        _extend_sentencepiece(folder, first, pieces)
    result = hub.load_tokenizer(str(folder))
    if special:
        result.add_special_tokens(
            {"extra_special_tokens": list(special)}, replace_extra_special_tokens=False
        )
        result.save_pretrained(folder)
        result = hub.load_tokenizer(str(folder))
    new = [*pieces, *special]
    wanted = {token: old + len(new) * (old >= first) for token, old in before.items()}
    if result.get_vocab() != wanted | {token: first + i for i, token in enumerate(new)}:
        raise UsageError(
            f"the tokeniser of {tokenizer.name_or_path} renumbers its pieces when it is saved "
            "or extended; name another model"
        )
    return result


def _extend_backend(path: Path, before: dict[str, int], pieces: Sequence[str]) -> None:
    stored = json.loads(path.read_bytes())
    vocabulary = stored["model"]["vocab"]
    # Added tokens are numbered from the vocabulary's end, so they must join it to keep their ids.
    added = sorted(before, key=before.__getitem__)[len(vocabulary) :]
    for token in [*added, *pieces]:
        if isinstance(vocabulary, dict):
            vocabulary[token] = len(vocabulary)
        else:
            vocabulary.append([token, _LOW_SCORE if len(token) == 1 else 0.0])
    path.write_text(json.dumps(stored, ensure_ascii=False), encoding="utf-8")


def _extend_sentencepiece(folder: Path, first: int, pieces: Sequence[str]) -> None:
    def moved(old: int) -> int:
        return old + len(pieces) * (old >= first)

    path = folder / "vocab.json"
    vocabulary = {token: moved(old) for token, old in json.loads(path.read_bytes()).items()}
    vocabulary |= {token: first + index for index, token in enumerate(pieces)}
    path.write_text(json.dumps(vocabulary), encoding="utf-8")

    path = folder / "tokenizer_config.json"
    settings = json.loads(path.read_bytes())
    added = settings.get("added_tokens_decoder", {})
    settings["added_tokens_decoder"] = {str(moved(int(old))): each for old, each in added.items()}
    path.write_text(json.dumps(settings, indent=2), encoding="utf-8")
    (folder / "added_tokens.json").unlink(missing_ok=True)  # An older copy of the same.

    schema = hub.import_extra("sentencepiece.sentencepiece_model_pb2")
    for path in [*folder.glob("*.spm"), *folder.glob("*.model")]:
        model = schema.ModelProto.FromString(path.read_bytes())
        known = {each.piece for each in model.pieces}
        for piece in pieces:
            if len(piece) == 1 and piece not in known:
                model.pieces.add(piece=piece, score=_LOW_SCORE)
        path.write_bytes(model.SerializeToString())
