"""Folders that the first release's recipes wrote go on under today's.

tests/fixtures/write_recipe_folders.sh made them, from synthetic text.
"""

import functools
import re
import shutil
import subprocess

import pytest
from harness import ROOT
from warm_commands import run_recipe

from fairseq_advaug.cli import main
from fairseq_advaug.evaluation.training_log import read_curves

SETTINGS = ("layers=1", "embed-dim=8", "ffn-embed-dim=8", "attention-heads=2")
SHAPE = ["--", *(f"--{side}-{each}" for side in ("encoder", "decoder") for each in SETTINGS)]
MULTI30K = ["multi30k", "--corpus", "corpus", "--out", "multi30k"]
FILES = ["--source-file", "corpus/train.de", "--target-file", "corpus/train.en"]
COMPARE = ["compare", *FILES, "--out", "compare", "--pieces", 100, "--method", "baseline"]
COMPARE += ["--noise", "typos:0.1", "--epochs", 1]
BACK = ["backtranslate", "--data", "compare/data", "--monolingual", "corpus/monolingual.en"]
BACK += ["--out", "backtranslation", "--shard-lines", 3, "--reverse-epochs", 1, "--epochs", 1]


@pytest.fixture
def recipe(tmp_path):
    archive = ROOT / "tests" / "fixtures" / "recipes-v1.tar.xz"
    subprocess.run(["tar", "-xf", archive, "-C", tmp_path], check=True)
    return functools.partial(run_recipe, tmp_path)


def work_in(folder):
    patterns = ("checkpoint*.pt", "*.bin", "?????.generated")
    return {path: path.read_bytes() for each in patterns for path in folder.rglob(each)}


def is_untouched(work):
    return work and all(path.read_bytes() == content for path, content in work.items())


def epochs_begun(folder):
    return re.findall(r"begin training epoch (\d+)", (folder / "train.log").read_text())


def test_finished_runs_are_not_trained_again(recipe, tmp_path):
    out, averaged = tmp_path / "multi30k", "blank@pretrain=1@average=2"
    work, score = work_in(out), (out / f"{averaged}-seed1" / "test.bleu").read_text()
    result = recipe(*MULTI30K, "--method", averaged, "--epochs", 2, *SHAPE)
    assert is_untouched(work) and result.stdout.endswith(score)


def test_a_run_that_was_cut_off_resumes_and_a_finished_one_goes_on(recipe, tmp_path):
    folders = [tmp_path / "multi30k" / f"{name}-seed1" for name in ("baseline", "swap")]
    assert [(each / "trained").exists() for each in folders] == [True, False]
    recipe(*MULTI30K, "--method", "baseline,swap", "--epochs", 6, "--beam", 1, *SHAPE)
    for folder in folders:
        assert len(read_curves(folder / "train.log")["valid"]) == 6
        assert epochs_begun(folder).count("1") == 1


def test_compare_keeps_its_data_and_its_model(recipe, tmp_path):
    out = tmp_path / "compare"
    work = work_in(out) | {path: path.read_bytes() for path in out.glob("text/t*")}
    recipe(*COMPARE, "--beam", 1, *SHAPE)
    assert is_untouched(work) and (out / "bundle" / "bundle.json").exists()


def test_back_translation_goes_on_after_its_first_shard(recipe, tmp_path):
    out = tmp_path / "backtranslation"
    said = recipe(*BACK, "--upsample", 8, *SHAPE, fails=True).stderr
    assert "--upsample-primary 2, where you ask for 8" in said

    for name in ("data", "baseline-seed1", "stages"):
        shutil.rmtree(out / name)
    (out / "shards" / "aaaab.generated").unlink()
    work = work_in(out)
    recipe(*BACK, "--upsample", 2, "--beam", 1, *SHAPE)
    assert is_untouched(work)
    assert "train1 de-en 6 examples" in (out / "baseline-seed1" / "train.log").read_text()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--epochs", 1, *SHAPE], "has had 2 epochs"),
        (["--epochs", 2, *SHAPE, "--dropout=0.3"], "--dropout 0.1, where you ask for 0.3"),
        (["--epochs", 2, "--pairs", 50, *SHAPE], "--pairs 29000', not"),
    ],
)
def test_other_settings_are_refused(recipe, tmp_path, options, cause):
    work = work_in(tmp_path / "multi30k")
    assert cause in recipe(*MULTI30K, "--method", "baseline", *options, fails=True).stderr
    assert is_untouched(work)


def test_an_old_model_is_not_scored_on_new_data(recipe, tmp_path):
    shutil.rmtree(tmp_path / "multi30k" / "data")
    file = tmp_path / "corpus" / "train.en"  # In another order, it has the same sizes.
    file.write_text("".join(sorted(file.read_text().splitlines(keepends=True))))
    options = ["--method", "baseline", "--epochs", 2]
    assert "trained on other data" in recipe(*MULTI30K, *options, *SHAPE, fails=True).stderr


def test_other_text_is_refused_by_the_recipe_and_by_the_command(
    recipe, tmp_path, monkeypatch, capsys
):
    file, work = tmp_path / "corpus" / "train.en", work_in(tmp_path / "compare")
    file.write_text(file.read_text().replace(" .", " !", 1))
    assert "name another --out" in recipe(*COMPARE, *SHAPE, fails=True).stderr
    monkeypatch.chdir(tmp_path)
    assert main(list(map(str, [*COMPARE, *SHAPE]))) == 1
    assert "name another --out" in capsys.readouterr().err and is_untouched(work)


def test_iwslt14_stays_lower_cased_where_the_release_began_so(recipe, tmp_path):
    """Multi30k's folder stands in, under the name of a language that now keeps its case."""
    out = tmp_path / "multi30k"
    (out / "settings").write_text("--source es --valid-set tst2013 --test-set tst2014\n")
    for path in [*out.glob("text/*"), *out.glob("data/*")]:
        path.rename(path.with_name(re.sub(r"\bde\b", "es", path.name)))
    record = (out / "data" / "prepare.json").read_text().replace('"de"', '"es"')
    (out / "data" / "prepare.json").write_text(record)
    options = ["--source", "es", "--corpus", "corpus", "--out", out, "--bpe-merges", 4000]
    result = recipe("iwslt14", *options, "--max-length", 250, "--dry-run", *SHAPE)
    assert "keeps its lower-cased text" in result.stderr and " --lowercase" in result.stdout
