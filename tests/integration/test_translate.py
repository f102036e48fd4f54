"""Bundles, `translate` and `fairseq_advaug.load`."""

import argparse
import gzip
import io
import json
import re
import shutil
import subprocess
import sys
from unittest import mock

import pytest
import torch
from harness import (
    PLUGIN,
    ROOT,
    SMALL_SHAPE,
    STOCK,
    cli,
    contents,
    fairseq,
    generate,
    load,
    refusal,
    succeeds,
    train,
)

import fairseq_advaug
from fairseq_advaug.checkpoints import fingerprints
from fairseq_advaug.errors import UsageError
from fairseq_advaug.evaluation.results import Results
from fairseq_advaug.inference.search import Search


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
    text = f"\ufeff{sentences[0]}\r\n\r\n\t\r\n{sentences[1]}\r\n\r\n"
    (tmp_path / "in.gz").write_bytes(gzip.compress(text.encode()))
    files = ["--input", tmp_path / "in.gz", "--output", tmp_path / "out"]
    result = cli("translate", bundle, *files)
    assert (tmp_path / "out").read_text() == f"{first}\n\n\t\n{second}\n\n"
    assert not result.stdout and "warning" not in result.stderr


def test_standard_input_is_translated(bundle, sentences, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(sentences[0].encode())))
    assert succeeds("translate", bundle).splitlines() == fairseq_advaug.load(bundle).translate(
        sentences[:1]
    )


def test_no_sentence_and_no_item_is_lost(bundle, sentences, tmp_path):
    translate = fairseq_advaug.load(bundle).translate
    each = translate(sentences[:3], beam=1)
    lines = [" ".join(sentences[:3]), f"  - {sentences[0]}\t-", f"<b>{sentences[1]}</b> 987654"]
    (tmp_path / "text").write_text("\n".join(lines))
    command = ["translate", bundle, "--input", tmp_path / "text", "--beam=1"]
    expected = [" ".join(each), f"  - {each[0]}\t-", f"<b>{each[1]}</b> 987654"]
    assert succeeds(*command).splitlines() == expected == translate(lines, beam=1)
    assert succeeds(*command, "--whole-lines").splitlines()[0] != expected[0]


def test_a_checkpoint_is_evaluated_as_its_bundle_translates(data, trained, sentences, tmp_path):
    lines = [" ".join(sentences[:2]), sentences[2].replace(" ", " 2.5 ", 1)]
    (text := tmp_path / "text").write_text("\n".join(lines))
    files = ["--source", text, "--reference", text, "--output", tmp_path / "scores"]
    succeeds("evaluate", data, "--system", "a", trained, *files)
    (run,) = Results.load(tmp_path / "scores" / "results.json").runs
    translator = fairseq_advaug.load(exported(trained, "bundle", tmp_path / "bundle"))
    assert run.hypotheses["clean"] == translator.translate(lines)
    assert run.scores["clean"]["copied"] == 100


def test_one_search_serves_every_length_penalty(bundle, sentences):
    translator, lenpens = fairseq_advaug.load(bundle), (-5, 5)
    found = translator.best_by_lenpen(sentences, Search(), lenpens)
    texts = [[each.text for each in found[lenpen]] for lenpen in lenpens]
    assert texts == [translator.translate(sentences, lenpen=each) for each in lenpens]
    assert texts[0] != texts[1]


def test_each_candidate_has_a_line_with_its_score(bundle, sentences, tmp_path):
    (tmp_path / "text").write_text(f"{sentences[0]}\n\n")
    command = ["translate", bundle, "--input", tmp_path / "text"]
    *rows, blank = (line.split("\t") for line in succeeds(*command, "--nbest=7").splitlines())
    numbers, scores, texts = zip(*rows, strict=True)
    assert set(numbers) == {"1"} and 5 < len(set(texts)) == len(texts) <= 7
    assert list(scores) == sorted(scores, key=float, reverse=True) and float(scores[0]) < 0
    assert texts[0] == succeeds(*command, "--beam=7").strip() and blank == ["2", "0.0000", ""]
    assert "--nbest" in refusal(*command, "--nbest=0")


def test_an_export_translates_by_itself(trained, sentences, tmp_path):
    bundle = exported(trained, "bundle", tmp_path / "bundle")
    plain = exported(bundle, "ctranslate2", tmp_path / "plain")
    small = exported(bundle, "ctranslate2", tmp_path / "small", "--quantization=int8")
    assert (small / "model.bin").stat().st_size < (plain / "model.bin").stat().st_size * 0.7
    term = sentences[0].split()[0]
    (tmp_path / "terms.tsv").write_text(f"src\ttgt\n{term}\tỌ̀nà\n")
    (text := tmp_path / "text").write_text("\n".join([*sentences, f"- 1,5 {sentences[1]} {{a}}"]))
    options = ["--glossary", tmp_path / "terms.tsv"]
    program = f"""
import runpy, sys
try:
    runpy.run_path({str(small / "translate.py")!r}, run_name="__main__")
finally:
    ours = [x for name, x in sys.modules.items() if name.startswith("fairseq_advaug")]
    if not all(x.__file__.startswith({str(small)!r}) for x in ours):
        sys.exit("it needs the package")
    if heavy := sys.modules.keys() & ["torch", "fairseq", "sacrebleu"]:
        sys.exit(f"it needs {{heavy}}")
"""
    command = [sys.executable, "-c", program, *options]
    result = subprocess.run(command, input=text.read_bytes(), capture_output=True)
    assert result.returncode == 0, result.stderr
    assert result.stdout.decode() == succeeds("translate", small, "--input", text, *options)
    assert "Ọ̀nà" in result.stdout.decode()
    assert "CTranslate2's" in refusal("export", small, "--output", tmp_path / "again")
    assert "ctranslate2" in refusal("export", bundle, "--quantization=int8", "--output", text)


def test_a_gpu_without_cublas_is_explained(trained, tmp_path):
    translator = fairseq_advaug.load(exported(trained, "ctranslate2", tmp_path / "export"))
    failure = RuntimeError("Library libcublas.so.12 is not found or cannot be loaded")
    translator.engine._translator = mock.Mock(**{"translate_batch.side_effect": failure})
    with pytest.raises(UsageError, match=r"nvidia-cublas-cu12.* or give --cpu"):
        translator.translate(["a"])


def test_a_bundle_names_no_folder_of_its_maker(bundle, tmp_path_factory):
    root = tmp_path_factory.getbasetemp()
    assert not [name for name, held in contents(bundle).items() if root.name.encode() in held]


def test_mistakes_are_named_and_destroy_nothing(data, trained, bundle, tmp_path):
    text = tmp_path / "text"
    text.write_bytes(b"the dog .\n\xff\n")
    assert f"{text}, line 2: not UTF-8" in refusal("translate", bundle, "--input", text)
    assert "also an input" in refusal("translate", bundle, "--input", text, "--output", text)
    assert "would be lost" in refusal("translate", bundle, "--output", *bundle.glob("model.*"))
    with text.open() as source:
        command = [
            sys.executable,
            "-m",
            "fairseq_advaug.cli",
            "translate",
            bundle,
            "--output",
            text,
        ]
        assert b"also an input" in subprocess.run(command, stdin=source, capture_output=True).stderr
    assert "is a folder" in refusal("translate", bundle, "--input", text, "--output", tmp_path)
    for other in (data, trained, tmp_path / "gone"):
        assert "--format bundle" in refusal("translate", other, "--input", data / "test.raw.src")


@pytest.mark.parametrize("name", ["bpe.src.codes", "dict.tgt.txt", "bundle.json", "model.*"])
def test_a_bundle_that_was_copied_in_part_is_refused(data, bundle, tmp_path, name):
    (path,) = shutil.copytree(bundle, tmp_path / "copy").glob(name)
    command = ["translate", tmp_path / "copy", "--input", data / "test.raw.src"]
    path.write_bytes(path.read_bytes()[:200])
    assert re.search("copy .* again", refusal(*command))
    path.unlink()
    assert str(tmp_path / "copy") in refusal(*command)


def test_a_bundle_is_exported_again_without_its_data(data, trained, sentences, tmp_path):
    first = exported(trained, "bundle", tmp_path / "first", "--lenpen=3")
    second = exported(first / "model.pt", "ctranslate2", tmp_path / "second")
    folders = first, second, exported(first, "bundle", tmp_path / "third")
    manifests = [json.loads((each / "bundle.json").read_text()) for each in folders]
    assert manifests[0] | {"engine": "ctranslate2"} == manifests[1] and manifests[0] == manifests[2]
    assert manifests[0]["lenpen"] == 3 and manifests[0]["habits"]
    assert "advaug" not in repr(load(first / "model.pt")["cfg"]["criterion"])


def test_a_bundle_needs_no_file_of_pretrained_embeddings(trained, sentences, tmp_path):
    state = load(trained)
    state["cfg"]["model"].encoder_embed_path = str(tmp_path / "deleted.vec")
    torch.save(state, tmp_path / "model.pt")
    folder = exported(tmp_path / "model.pt", "bundle", tmp_path / "bundle")
    assert all(fairseq_advaug.load(folder).translate(sentences[:2], beam=1))


QUICK = [*STOCK, "--lr=1e-9", "--disable-validation"]


def fine_tuned(bundle, pairs, folder):
    """By the bundle's own instructions."""
    lines = (bundle / "README.txt").read_text().splitlines()[-2:]
    names = {"FOLDER": bundle, "FILE": pairs, "DATA": folder / "new", "PLUGIN": PLUGIN}
    prepare, fine_tune = (
        [re.sub("|".join(names), lambda name: str(names[name[0]]), word) for word in line.split()]
        for line in lines
    )
    succeeds(*prepare[1:], "--keep-split")
    own = ["--optimizer=adam", "--max-tokens=256", "--max-update=1", "--num-workers=0", "--cpu"]
    fairseq("train", *fine_tune[1:], *QUICK, *own, "--save-dir", folder / "tuned")
    return folder / "tuned" / "checkpoint_last.pt"


def test_a_bundle_hands_down_its_pointers_and_its_length_penalty(text, tmp_path):
    sample = ROOT / "tests" / "fixtures" / "bundle-v2"
    first = exported(sample / "bundle", "bundle", tmp_path / "first", "--lenpen=3")
    checkpoint = fine_tuned(first, text / "valid", tmp_path)
    instructions = (first / "README.txt").read_text()
    (first / "README.txt").write_text(
        instructions.replace(" --augment pointers", " --augment swap")
    )
    with pytest.raises(UsageError, match="add --task augmented_translation --augment pointers"):
        fine_tuned(first, text / "valid", tmp_path / "without")
    shutil.rmtree(first)

    second = fairseq_advaug.load(exported(checkpoint, "bundle", tmp_path / "second"))
    found = second.translate((sample / "sources").read_text().splitlines(), beam=1)
    assert second.lenpen == 3 and found == (sample / "translations").read_text().splitlines()


SHAPES = {
    "transformer": "--decoder-embed-dim=512 --decoder-layers=1 --decoder-attention-heads=8 "
    "--encoder-normalize-before --encoder-learned-pos --max-source-positions=99 "
    "--activation-fn=gelu --share-decoder-input-output-embed",
    "advaug_transformer_tiny": "--share-all-embeddings",
}


@pytest.mark.parametrize("arch", SHAPES)
def test_a_bundle_is_fine_tuned_by_its_own_instructions(data, text, tmp_path, arch):
    train(data, tmp_path, *QUICK, "--arch", arch, *SHAPES[arch].split(), updates=1)
    first = exported(tmp_path / "checkpoint_last.pt", "bundle", tmp_path / "first")
    second = exported(fine_tuned(first, text / "valid", tmp_path), "bundle", tmp_path / "second")

    tokens = torch.arange(4, 12)[None]
    before, after = (
        fairseq_advaug.load(each).engine.model(tokens, None, tokens)[0] for each in (first, second)
    )
    torch.testing.assert_close(after, before, atol=1e-4, rtol=1e-4)


def test_a_model_of_another_task_is_refused_by_its_name(data, lms, tmp_path):
    pytest.importorskip("ctranslate2")
    lm, output = lms / "src" / "checkpoint_best.pt", ["--output", tmp_path / "out"]
    assert "--task language_modeling" in refusal("export", lm, *output, "--format=ctranslate2")
    assert "--task language_modeling" in refusal(
        "export", lm, *output, "--format=bundle", "--data", data
    )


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
    state["args"] = argparse.Namespace(**{k: v for k, v in settings.items() if v != ""})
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
    # It never ends a sentence either, so few positions keep each search short.
    train(data, tmp_path, *QUICK, *task, *own, "--max-target-positions=28", updates=1)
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
