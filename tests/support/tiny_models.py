"""A tiny model of each family, with random weights and a real tokeniser of its class."""

import io
import json
import sys

import sentencepiece
import torch
import transformers

from fairseq_advaug.pretrained.hub import quietly

# The text of the tests is synthetic. These are only the names that its sides get.
LANGS = ("en", "de")
PREFIX = "translate the dog: "
BART_SHAPE = {
    **{
        f"{side}_{name}": size
        for side in ("encoder", "decoder")
        for name, size in {"layers": 2, "attention_heads": 2, "ffn_dim": 24}.items()
    },
    "d_model": 16,
    "max_position_embeddings": 128,
    "scale_embedding": True,
    "attention_dropout": 0.0,
    "init_std": 0.3,
}
T5_SHAPE = {"d_model": 16, "d_kv": 4, "d_ff": 24, "num_layers": 2, "num_heads": 2}
FAIRSEQS_FOUR = ["<s>", "<pad>", "</s>", "<unk>"]


def _sentencepiece(lines, folder, kind="unigram"):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([*lines, PREFIX, "<>/_ 0123456789 xqzjwy"]),
        model_writer=model,
        model_type=kind,
        vocab_size=160,
        character_coverage=1,
        hard_vocab_limit=False,
        minloglevel=2,
    )
    (folder / "spm").write_bytes(model.getvalue())
    own = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    return [(own.id_to_piece(i), own.get_score(i)) for i in range(3, len(own))]


def _vocabulary_file(tokens, folder):
    (folder / "vocabulary").write_text(json.dumps({token: i for i, token in enumerate(tokens)}))
    return str(folder / "vocabulary")


def _scored(tokens):
    return [(token, 0.0) for token in tokens]


def marian(lines, folder, tags=(">>deu<<", ">>nld<<"), **langs):
    pieces = [piece for piece, _ in _sentencepiece(lines, folder)]
    tokens = ["</s>", "<unk>", *tags, *pieces, "<pad>"]
    spm, pad = str(folder / "spm"), len(tokens) - 1
    ids = {"pad_token_id": pad, "decoder_start_token_id": pad, "eos_token_id": 0}
    config = transformers.MarianConfig(
        **BART_SHAPE, **ids, vocab_size=len(tokens), forced_eos_token_id=0
    )
    return transformers.MarianTokenizer(spm, spm, _vocabulary_file(tokens, folder), **langs), config


def bilingual(lines, folder):
    """Like most of OPUS-MT, it has no row to spare for fairseq's <s>."""
    return marian(lines, folder, tags=(), source_lang="en", target_lang="de")


def m2m100(lines, folder):
    tokens = [*FAIRSEQS_FOUR, *(piece for piece, _ in _sentencepiece(lines, folder, "bpe"))]
    files = _vocabulary_file(tokens, folder), str(folder / "spm")
    tags = list(transformers.M2M100Tokenizer(*files).lang_token_to_id)
    tokenizer = transformers.M2M100Tokenizer(*files, additional_special_tokens=tags)
    return tokenizer, transformers.M2M100Config(**BART_SHAPE, vocab_size=len(tokens) + 100 + 8)


def nllb(lines, folder):
    pieces = [piece for piece, _ in _sentencepiece(lines, folder, "bpe")]
    cuts = ((piece[:i], piece[i:]) for piece in pieces for i in range(1, len(piece)))
    tokenizer = transformers.NllbTokenizer(
        vocab={token: i for i, token in enumerate([*FAIRSEQS_FOUR, *pieces])},
        merges=[cut for cut in cuts if set(cut) <= set(pieces)],
        extra_special_tokens=["eng_Latn", "deu_Latn", "spa_Latn", "zho_Hans", "zho_Hant"],
    )
    return tokenizer, transformers.M2M100Config(**BART_SHAPE, vocab_size=len(tokenizer) + 2)


def _mbart(kind, lines, folder, **settings):
    tags = _scored(sys.modules[kind.__module__].FAIRSEQ_LANGUAGE_CODES)
    pieces = [*_scored(FAIRSEQS_FOUR), *_sentencepiece(lines, folder), *tags]
    tokenizer = kind(vocab=pieces, bos_token="<s>")
    settings |= {"normalize_before": True, "tokenizer_class": kind.__name__}
    return tokenizer, transformers.MBartConfig(**BART_SHAPE, **settings, vocab_size=len(tokenizer))


def mbart25(lines, folder):
    return _mbart(transformers.MBartTokenizer, lines, folder)


def mbart50(lines, folder):
    return _mbart(transformers.MBart50Tokenizer, lines, folder, decoder_start_token_id=2)


def _t5_tokenizer(lines, folder, first=("<pad>", "</s>", "<unk>"), sentinels=4, **settings):
    last = _scored(f"<extra_id_{i}>" for i in reversed(range(sentinels)))
    pieces = _sentencepiece(lines, folder)
    return transformers.T5Tokenizer(
        vocab=[*_scored(first), *pieces, *last], extra_ids=sentinels, **settings
    )


def t5(lines, folder):
    tokenizer = _t5_tokenizer(lines, folder)
    size = len(tokenizer) + 3
    return tokenizer, transformers.T5Config(**T5_SHAPE, vocab_size=size, decoder_start_token_id=0)


def madlad(lines, folder):
    """Gated, with tags in the text, an output layer of its own, and other ids than T5's."""
    first = ["<unk>", "<s>", "</s>", "<2de>", "<2es>", "<2fr>", "<2fr_CA>"]
    tokenizer = _t5_tokenizer(lines, folder, first, sentinels=0, pad_token="<s>")
    settings = {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}
    settings |= {"vocab_size": len(tokenizer), "decoder_start_token_id": 0}
    settings |= {"pad_token_id": 1, "eos_token_id": 2}
    return tokenizer, transformers.T5Config(**T5_SHAPE, **settings)


def mt5(lines, folder):
    tokenizer = _t5_tokenizer(lines, folder)
    return tokenizer, transformers.MT5Config(**T5_SHAPE, vocab_size=len(tokenizer))


def byt5(lines, folder):
    settings = {"tie_word_embeddings": False, "vocab_size": 384, "decoder_start_token_id": 0}
    return transformers.ByT5Tokenizer(), transformers.T5Config(**T5_SHAPE, **settings)


KINDS = {
    each.__name__: each
    for each in (marian, bilingual, m2m100, nllb, mbart25, mbart50, t5, madlad, mt5, byt5)
}
# The settings with which transformers' tokeniser and `generate` translate en to de.
TAGS = {
    "m2m100": ("en", "de"),
    "nllb": ("eng_Latn", "deu_Latn"),
    "mbart25": ("en_XX", "de_DE"),
    "mbart50": ("en_XX", "de_DE"),
}
PREFIXES = {"marian": ">>deu<< ", "madlad": "<2de> ", "t5": PREFIX, "byt5": PREFIX}


def write_model(kind, lines, folder):
    (scratch := folder / "scratch").mkdir(parents=True)
    torch.manual_seed(1)
    with quietly(), torch.no_grad():
        tokenizer, config = KINDS[kind](lines, scratch)
        model = transformers.AutoModelForSeq2SeqLM.from_config(config)
        if kind in ("madlad", "mt5", "byt5"):
            model.lm_head.weight = torch.nn.Parameter(torch.randn_like(model.lm_head.weight))
        if kind in ("marian", "bilingual", "mbart25"):
            model.final_logits_bias.normal_()
        if config.model_type == "marian":
            model.generation_config.bad_words_ids = [[config.pad_token_id]]
        if kind == "t5":  # As fine-tuning often leaves it.
            tokenizer.backend_tokenizer.enable_truncation(3)
        model.save_pretrained(folder)
        tokenizer.save_pretrained(folder)


def open_model(folder, kind=None):
    """As a user of transformers would, in evaluation mode."""
    with quietly():
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        model = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder)
    if kind in TAGS:
        tokenizer.src_lang, tokenizer.tgt_lang = TAGS[kind]
    return tokenizer, model
