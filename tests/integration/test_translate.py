"""Bundles, `translate` and `fairseq_advaug.load`."""

import argparse
import gzip
import io
import itertools
import json
import random
import re
import shutil
import sys

import pytest
import torch
from harness import (
    PLUGIN,
    SMALL_SHAPE,
    STOCK,
    cli,
    fairseq,
    generate,
    load,
    refusal,
    succeeds,
    train,
)

import fairseq_advaug
from fairseq_advaug.checkpoints import fingerprints
from fairseq_advaug.evaluation.results import Results
from fairseq_advaug.inference.engines import FairseqEngine
from fairseq_advaug.inference.long_lines import join_parts, split_line
from fairseq_advaug.inference.translator import Job


def exported(checkpoint, kind, folder, *flags):
    if kind == "ctranslate2":
        pytest.importorskip(kind)
    succeeds("export", checkpoint, "--format", kind, "--output", folder, *flags)
    return folder


@pytest.fixture(scope="module", params=["bundle", "ctranslate2"])
def bundle(request, data, trained, tmp_path_factory):
    """Moved, and with nothing left of what it was made from."""
    root = tmp_path_factory.mktemp("bundle")
    copy = shutil.copytree(data, root / "old" / "data")
    exported(shutil.copy(trained, copy), request.param, root / "old" / "bundle", "--data", copy)
    moved = (root / "old" / "bundle").rename(root / "moved")
    shutil.rmtree(root / "old")
    return moved


@pytest.fixture(scope="module")
def sentences(data):
    return (data / "test.raw.src").read_text().splitlines()


def decoded(data, hypotheses, folder):
    (folder / "pieces").write_text("".join(f"{line}\n" for line in hypotheses))
    return succeeds("decode", data, "--input", folder / "pieces").splitlines()


def test_translations_are_those_of_fairseq_generate(data, trained, bundle, sentences, tmp_path):
    expected = decoded(data, generate(data, trained).hypotheses, tmp_path)
    assert len(set(expected)) > 15
    assert fairseq_advaug.load(str(bundle)).translate(iter(sentences), beam=1) == expected


def test_the_beam_and_the_length_penalty_count(bundle, sentences, tmp_path):
    (tmp_path / "text").write_text("\n".join(sentences))
    command = ["translate", bundle, "--input", tmp_path / "text"]
    short, long = (succeeds(*command, "--beam=4", f"--lenpen={each}") for each in (-5, 5))
    assert len(short) < len(long) and succeeds(*command, "--beam=1", "--lenpen=5") != long
    assert "--beam" in refusal(*command, "--beam=0")
    assert "--lenpen" in refusal(*command, "--lenpen=nan")


def test_blank_lines_stay_blank_in_a_file_as_windows_saves_it(bundle, sentences, tmp_path):
    first, second = fairseq_advaug.load(bundle).translate(sentences[:2])
    text = f"\ufeff{sentences[0]}\r\n\r\n \t\r\n{sentences[1]}\r\n\r\n"
    (tmp_path / "in.gz").write_bytes(gzip.compress(text.encode()))
    files = ["--input", tmp_path / "in.gz", "--output", tmp_path / "out"]
    result = cli("translate", bundle, *files)
    assert (tmp_path / "out").read_text() == f"{first}\n\n\n{second}\n\n"
    assert not result.stdout and "warning" not in result.stderr


def test_standard_input_is_translated(bundle, sentences, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(sentences[0].encode())))
    assert succeeds("translate", bundle).splitlines() == fairseq_advaug.load(bundle).translate(
        sentences[:1]
    )


def test_it_reads_no_further_than_it_has_to(bundle, sentences):
    translator, read = fairseq_advaug.load(bundle), itertools.count()
    endless = (sentences[number % 7] for number in read)
    first = list(itertools.islice(translator.stream(endless, Job(beam=1, lines_at_once=4)), 7))
    assert first == translator.translate(sentences[:7], beam=1) and next(read) == 8


def test_no_sentence_of_a_long_line_is_lost(bundle, sentences, tmp_path):
    (tmp_path / "text").write_text(f"{sentences[0]}\n{' '.join(sentences[:12])}\n")
    translate = fairseq_advaug.load(bundle).translate
    each = translate(sentences[:12], beam=1)
    command = ["translate", bundle, "--input", tmp_path / "text", "--beam=1"]
    result = cli(*command)
    assert result.stdout.splitlines() == [each[0], " ".join(each)]
    assert re.findall(r"warning: .*line (\d): .* (\S+ \S+)\n", result.stderr) == [("2", "in parts")]
    whole = cli(*command, "--whole-lines")
    assert "in parts" not in whole.stderr and whole.stdout != result.stdout
    lines = (tmp_path / "text").read_text().splitlines()
    assert translate(lines, beam=1, whole_lines=True) == whole.stdout.splitlines()


def test_stand_ins_bring_back_what_the_model_loses(data, trained, tmp_path, monkeypatch):
    def copy_short_words(self, sources, *search):
        words = (" ".join(each[:-1]).replace("@@ ", "@").split() for each in sources)
        short = ([word for word in each if word.count("@") < 2] for each in words)
        return [" ".join(each).replace("@", "@@ ").split() for each in short]

    monkeypatch.setattr(FairseqEngine, "_search_batch", copy_short_words)
    bundle, text = exported(trained, "bundle", tmp_path / "bundle"), tmp_path / "text"
    text.write_text(lines := "a\n\na 987654 a www.example.org/a\n")
    plain = cli("translate", bundle, "--input", text)
    assert "987654" not in plain.stdout
    assert re.findall(r"line (\d): an address .* try --stand-ins", plain.stderr) == ["3"]
    mended = cli("translate", bundle, "--input", text, "--stand-ins")
    assert mended.stdout == lines and "missing" not in mended.stderr
    translate = fairseq_advaug.load(bundle).translate
    assert translate(lines.splitlines(), stand_ins=True) == lines.splitlines()

    files = ["--source", text, "--reference", text, "--output", tmp_path / "scores"]
    for flags, copied in (([], 0), (["--stand-ins"], 100)):
        succeeds("evaluate", data, "--system", "a", trained, *files, *flags)
        (run,) = Results.load(tmp_path / "scores" / "results.json").runs
        assert run.scores["clean"]["copied"] == copied
    assert "no effect" in refusal("evaluate", "--hypotheses", "a", text, *files, "--stand-ins")


def test_what_may_be_incomplete_is_reported(bundle, sentences, caplog):
    translator = fairseq_advaug.load(bundle)
    translator.usual_length = len(translator.source.encode(sentences[0]).split()) - 1
    translator.engine.max_positions = (1024, 4)
    translator.translate(sentences[:1] * 5, beam=1)
    assert "line 1: longer than the sentences of training" in caplog.text
    assert "5 lines in all: the translation was stopped" in caplog.text
    assert "line 4" not in caplog.text


@pytest.mark.parametrize(
    "parts",
    [
        ["Dr. Who met J. Adé on 3. March. ", "He said “no.” ", "why?! ", "see a.org/b?c=1.5 now"],
        ["他说：“好。”", "我们走吧！", "为什么？"],
        ["আমি ভাত খাই। ", "هل أنت بخير؟ ", "Ẹ̀kọ́ dára."],
    ],
)
def test_a_line_is_split_into_its_sentences_and_joined_again(parts):
    found = list(split_line("".join(parts), len, 99))
    assert found == [part.strip() for part in parts] and join_parts(found) == "".join(parts)


def test_any_line_is_split_into_parts_that_fit():
    rng = random.Random(0)
    assert list(split_line("aa bb, cc dd ee", len, 12)) == ["aa bb,", "cc dd ee"]
    assert list(split_line("ẹ̀" * 3, len, 3)) == ["ẹ̀"] * 3
    for _ in range(300):
        alphabet = rng.sample("ab .,!”ក្ប้好。\u0301👍\u200d", rng.randint(1, 6))
        line, longest = "".join(rng.choices(alphabet, k=rng.randint(1, 80))), rng.randint(1, 20)
        parts = list(split_line(line, len, longest))
        assert all(0 < len(part) <= longest for part in parts)
        assert "".join(parts).replace(" ", "") == line.replace(" ", "")


def test_mistakes_are_named_and_destroy_nothing(data, trained, bundle, tmp_path):
    text = tmp_path / "text"
    text.write_bytes(b"the dog .\n\xff\n")
    assert f"{text}, line 2: not UTF-8" in refusal("translate", bundle, "--input", text)
    assert "is the input" in refusal("translate", bundle, "--input", text, "--output", text)
    assert "is a folder" in refusal("translate", bundle, "--input", text, "--output", tmp_path)
    for other in (data, trained, tmp_path / "gone"):
        assert "--format bundle" in refusal("translate", other, "--input", data / "test.raw.src")
    with pytest.raises(TypeError, match="list of lines"):
        fairseq_advaug.load(bundle).translate("the dog .")


@pytest.mark.parametrize("name", ["bpe.src.codes", "dict.tgt.txt", "bundle.json", "model.*"])
def test_a_bundle_that_was_copied_in_part_is_refused(data, bundle, tmp_path, name):
    (path,) = shutil.copytree(bundle, tmp_path / "copy").glob(name)
    command = ["translate", tmp_path / "copy", "--input", data / "test.raw.src"]
    path.write_bytes(path.read_bytes()[:200])
    assert re.search("copy .* again", refusal(*command))
    path.unlink()
    assert str(tmp_path / "copy") in refusal(*command)


def test_a_bundle_is_exported_again_without_its_data(data, trained, sentences, tmp_path):
    first = exported(trained, "bundle", tmp_path / "first")
    second = exported(first / "model.pt", "ctranslate2", tmp_path / "second")
    manifests = [json.loads((each / "bundle.json").read_text()) for each in (first, second)]
    assert manifests[0] | {"engine": "ctranslate2"} == manifests[1]
    assert "advaug" not in repr(load(first / "model.pt")["cfg"]["criterion"])


def test_a_bundle_needs_no_file_of_pretrained_embeddings(trained, sentences, tmp_path):
    state = load(trained)
    state["cfg"]["model"].encoder_embed_path = str(tmp_path / "deleted.vec")
    torch.save(state, tmp_path / "model.pt")
    folder = exported(tmp_path / "model.pt", "bundle", tmp_path / "bundle")
    assert all(fairseq_advaug.load(folder).translate(sentences[:2], beam=1))


SHAPES = {
    "transformer": "--decoder-embed-dim=512 --decoder-layers=1 --decoder-attention-heads=8 "
    "--encoder-normalize-before --encoder-learned-pos --max-source-positions=99 "
    "--activation-fn=gelu --share-decoder-input-output-embed",
    "advaug_transformer_tiny": "--share-all-embeddings",
}


@pytest.mark.parametrize("arch", SHAPES)
def test_a_bundle_is_fine_tuned_by_its_own_instructions(data, text, tmp_path, arch):
    quick = [*STOCK, "--lr=1e-9", "--disable-validation"]
    train(data, tmp_path, *quick, "--arch", arch, *SHAPES[arch].split(), updates=1)
    first = exported(tmp_path / "checkpoint_last.pt", "bundle", tmp_path / "first")
    lines = (first / "README.txt").read_text().splitlines()[-2:]
    names = {"FOLDER": first, "FILE": text / "valid", "DATA": tmp_path / "new", "PLUGIN": PLUGIN}
    prepare, fine_tune = (
        [re.sub("|".join(names), lambda name: str(names[name[0]]), word) for word in line.split()]
        for line in lines
    )
    succeeds(*prepare[1:], "--keep-split")
    own = ["--optimizer=adam", "--max-tokens=256", "--max-update=1", "--num-workers=0", "--cpu"]
    fairseq("train", *fine_tune[1:], *quick, *own, "--save-dir", tmp_path / "tuned")
    second = exported(tmp_path / "tuned" / "checkpoint_last.pt", "bundle", tmp_path / "second")

    tokens = torch.arange(4, 12)[None]
    before, after = (
        fairseq_advaug.load(each).engine.model(tokens, None, tokens)[0] for each in (first, second)
    )
    torch.testing.assert_close(after, before, atol=1e-4, rtol=1e-4)


def test_a_model_of_another_task_is_converted_or_the_cause_is_named(data, lms, tmp_path):
    pytest.importorskip("ctranslate2")
    flags = ["--format=ctranslate2", "--output"]
    result = cli("export", lms / "src" / "checkpoint_best.pt", *flags, tmp_path / "lm")
    assert result.returncode == 0 and "takes and returns pieces" in result.stderr

    task = ["--task=multilingual_translation", "--arch=multilingual_transformer"]
    task += ["--lang-pairs=src-tgt,tgt-src", "--disable-validation"]
    train(data, tmp_path, *STOCK, *task, updates=1)
    command = ["export", tmp_path / "checkpoint_last.pt", *flags]
    assert "src-tgt alone" in cli(*command, tmp_path / "first").stderr
    succeeds(*command, tmp_path / "second", "-s=tgt", "-t=src")
    models = [(tmp_path / name / "model.bin").read_bytes() for name in ("first", "second")]
    assert models[0] != models[1]
    assert "--task multilingual_translation" in refusal(*command, tmp_path / "x", "--format=bundle")


def test_a_stock_data_folder_gives_no_tokeniser_and_says_so(data, trained, tmp_path):
    pytest.importorskip("ctranslate2")
    stock = shutil.copytree(data, tmp_path / "stock")
    (stock / "prepare.json").unlink()
    command = ["export", trained, "--data", stock, "--output", tmp_path / "out", "--format"]
    assert "prepare.json not found" in refusal(*command, "bundle")
    result = cli(*command, "ctranslate2")
    assert result.returncode == 0 and "takes and returns pieces" in result.stderr
    assert "without its tokeniser" in refusal("translate", tmp_path / "out")


def test_a_published_model_becomes_a_bundle(data, trained, sentences, tmp_path):
    """Such a download holds a checkpoint of fairseq 0.9, its dictionaries and its BPE codes."""
    state = load(exported(trained, "fairseq", tmp_path / "model.pt"))
    settings = state.pop("cfg")["model"] | {"data": "gone", "bpe": "fastbpe", "bpe_codes": "gone"}
    state["args"] = argparse.Namespace(**settings)
    del state["extra_state"][fingerprints.KEY]
    torch.save(state, tmp_path / "model.pt")
    for lang in ("src", "tgt"):
        shutil.copy(data / f"dict.{lang}.txt", tmp_path)
    (tmp_path / "codes").write_bytes((data / "bpe.src.codes").read_bytes())
    text = ["--bpe-codes", tmp_path / "codes", "--tokenizer=none"]
    succeeds("adopt", tmp_path, "-s=src", "-t=tgt", *text)
    theirs = exported(tmp_path / "model.pt", "bundle", tmp_path / "theirs")
    ours = exported(trained, "bundle", tmp_path / "ours")
    found = [fairseq_advaug.load(each).translate(sentences[:4], beam=1) for each in (theirs, ours)]
    assert found[0] == found[1] and len(set(found[0])) == 4


def test_a_model_that_is_no_transformer_translates_but_has_no_preview(data, tmp_path):
    shape = ["--arch=fconv", "--encoder-layers=[(8,3)]", "--decoder-layers=[(8,3)]"]
    shape += ["--encoder-embed-dim=8", "--decoder-embed-dim=8"]
    run = ["--max-tokens=256", "--max-update=1", "--num-workers=0", "--disable-validation", "--cpu"]
    fairseq("train", data, *shape, *run, "--optimizer=sgd", "--save-dir", tmp_path)
    folder = exported(tmp_path / "checkpoint_last.pt", "bundle", tmp_path / "bundle")
    assert all(fairseq_advaug.load(folder).translate(["the dog ."], beam=2))
    assert "no Transformer" in refusal("preview", data, tmp_path / "checkpoint_last.pt")


MULTI = ["--task=translation_multi_simple_epoch", "--lang-pairs=src-tgt,tgt-src"]
MULTI += ["--encoder-langtok=tgt", "--decoder-langtok"]
TAGGED = {
    "tags": [*MULTI, "--lang-dict={languages}"],
    "tags for </s>": [*MULTI, "--langs=src,tgt", "--lang-tok-replacing-bos-eos"],
    "mbart": ["--task=translation_from_pretrained_bart", "--langs=src,tgt"],
}


@pytest.mark.parametrize("name", TAGGED)
def test_a_model_with_language_tags_works_for_a_named_pair(data, tmp_path, name):
    languages, pair = tmp_path / "languages.txt", ["-s", "tgt", "-t", "src"]
    languages.write_text("src\ntgt\n")
    task = [flag.format(languages=languages) for flag in TAGGED[name]]
    own = [*pair, "--arch=mbart_base", *SMALL_SHAPE] if name == "mbart" else []
    # An untrained model's output is noise that depends on every symbol that it reads.
    train(data, tmp_path, *STOCK, *task, *own, "--lr=1e-9", "--disable-validation", updates=1)
    checkpoint, sources = tmp_path / "checkpoint_last.pt", tmp_path / "sources"
    state = load(checkpoint)
    for key, weights in state["model"].items():
        if name == "mbart" and key.endswith("proj.weight"):
            weights *= 15  # BART starts with weights too small for that.
    torch.save(state, checkpoint)
    sources.write_text("".join((data / "test.raw.tgt").read_text().splitlines(True)[:4]))
    stock = generate(data, checkpoint, *task, *pair, "--max-len-b=60").hypotheses[:4]
    stock = [re.sub(r"</?s>|(__|\[)(src|tgt)(__|\])", "", line) for line in stock]
    expected = [line[:20] for line in decoded(data, stock, tmp_path)]
    assert len(set(expected)) > 1

    system = ["--system", "a", checkpoint, "--source", sources, "--reference", sources, "--beam=1"]
    results = json.loads(succeeds("evaluate", data, *system, *pair, "--format=json"))
    assert [line[:20] for line in results["runs"][0]["hypotheses"]["clean"]] == expected
    preview = succeeds("preview", data, checkpoint, *pair, "--count=1", "--beam=1")
    assert "→" in preview and not re.search(r"(__|\[)(src|tgt)(__|\]) →", preview)
    kinds = ("bundle", "ctranslate2")
    folders = [exported(checkpoint, kind, tmp_path / kind, *pair) for kind in kinds]
    languages.unlink()
    for translator in map(fairseq_advaug.load, folders):
        translator.translate(["lo"], beam=3)  # Must leave no trace in the model.
        found = translator.translate(sources.read_text().splitlines(), beam=1)
        assert [line[:20] for line in found] == expected
