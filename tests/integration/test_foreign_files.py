"""Foreign files at random places of an output folder survive every command that writes there."""

import random
import shutil
from pathlib import Path
from unittest import mock

import pytest
from experiments import TINY
from harness import cli, contents

from fairseq_advaug.evaluation import figures
from fairseq_advaug.runner import executors

OUT = Path("out")
COMPARE = (
    "compare --trainpref pairs -s src -t tgt --pieces 60 --out out --beam 1 --lenpen 1 "
    "--shared-settings none --method baseline@average=2"
)
# For each command, the run that fills the folder, and a later one that would change all it can.
RUNS = {
    "compare": [
        f"{COMPARE} --epochs 2 --noise typos:0.2 -- {' '.join(TINY)}",
        f"{COMPARE} --epochs 3 --noise none -- {' '.join(TINY)}",
    ],
    "evaluate": [
        "evaluate {data} --hypotheses a {text}/test.tgt --hypotheses b {text}/test.src "
        "--output out",
        "evaluate {data} --hypotheses c {text}/test.src --output out",
    ],
    "report": ["report {results} --output out", "report {results} --title New --output out"],
    "noise": [f"noise typos --rate {r} --input pairs.src --output out/x" for r in (0.1, 0.2)],
    "translate": [f"translate {{bundle}} --input few --beam {n} --output out/x" for n in (1, 2)],
    "export": ["export {bundle}/model.pt --output out/x.pt"] * 2,
    "bundle": ["export {bundle} --format bundle --output out"] * 2,
    "prepare": ["prepare -s src -t tgt --trainpref pairs --bpe-merges 9 --destdir out"] * 2,
}


@pytest.fixture
def places(data, text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(executors, "FORKING", "fork")
    monkeypatch.setattr(figures, "draw", mock.Mock(return_value=b"<svg/>"))  # It takes seconds.
    for lang in ("src", "tgt"):
        lines = (text / f"train.{lang}").read_text().splitlines(keepends=True)
        Path(f"pairs.{lang}").write_text("".join(lines[:80]))
    Path("few").write_text("kano\n")
    fixtures = Path(__file__).parents[1] / "fixtures"
    stored = {"bundle": fixtures / "bundle-v1/bundle", "results": fixtures / "v1/results.json"}
    return {"data": data, "text": text, **stored}


def plant(rng, own, count):
    """In place of our files, and under names like theirs, which a pattern would take for ours."""
    foreign = {}
    for path in map(Path, rng.choices(own, k=count)):
        names = [path.name, path.name, f"{path.stem}9{path.suffix}", f"notes{path.suffix}"]
        path = path.with_name(rng.choice(names))
        foreign[str(path)] = rng.randbytes(9).hex().encode()
        (OUT / path).parent.mkdir(parents=True, exist_ok=True)
        (OUT / path).unlink(missing_ok=True)  # It may be a link.
        (OUT / path).write_bytes(foreign[str(path)])
    return foreign


def check_survival(run, foreign, before):
    """After each refusal, the user gives up one file, until the command runs or none is left."""
    while True:
        result, now = run(), contents(OUT)
        assert {name: now.get(name) for name in foreign} == foreign, result.stderr
        if result.returncode == 0 or not foreign:
            return result
        assert ": started" not in result.stderr, "it refused after training"
        named = (name for name in foreign if str(OUT / name) in result.stderr)
        name = next(named, None) or max(foreign, key=before.__contains__)
        del foreign[name]
        (OUT / name).unlink()
        if name in before:
            shutil.copy(Path("finished", name), OUT / name, follow_symlinks=False)


def try_with_foreign_files(fill, change, seeds, count, inputs=()):
    assert fill().returncode == 0
    finished = contents(OUT.rename("finished"))
    # The runner's own records, locks and logs, and the ledgers, are no place for a user's files.
    own = sorted(x for x in finished if not x.startswith("stages/") and not x.endswith(".log"))
    own = [name for name in own if not Path(name).name.startswith(".") and name not in inputs]
    results = []
    for seed in seeds:
        shutil.rmtree(OUT, ignore_errors=True)
        before = finished if seed % 2 else {}
        if before:
            shutil.copytree("finished", OUT, symlinks=True)
        results.append(check_survival(change, plant(random.Random(seed), own, count), before))
    return results


@pytest.mark.parametrize("name", RUNS)
def test_a_command_leaves_foreign_files_as_they_are(places, name):
    fill, change = ([word.format(**places) for word in line.split()] for line in RUNS[name])
    seeds, count = (range(2), 6) if name == "compare" else (range(4), 4)
    results = try_with_foreign_files(lambda: cli(*fill), lambda: cli(*change), seeds, count)
    if name not in ("bundle", "prepare"):  # These never write into a folder that has files.
        assert [each.stderr for each in results if each.returncode] == []


def test_adopt_leaves_foreign_files_as_they_are(places):
    def adopt(*flags):
        return cli("adopt", OUT, "--bpe-codes", "codes", "--tokenizer=none", *flags)

    def fill():
        shutil.copytree(places["data"], OUT, ignore=shutil.ignore_patterns("*.raw.*", "*.tok.*"))
        (OUT / "prepare.json").unlink()
        (OUT / "bpe.tgt.codes").unlink()
        (OUT / "bpe.src.codes").rename("codes")
        return adopt("--testpref", places["text"] / "test")

    binarised = [x for x in contents(places["data"]) if x.endswith((".bin", ".idx", ".txt"))]
    results = try_with_foreign_files(fill, adopt, range(1, 8, 2), 4, binarised)
    assert [each.stderr for each in results if each.returncode] == []


def test_train_lm_leaves_foreign_files_as_they_are(places, train_lms):
    def run(updates):
        with mock.patch("fairseq_advaug.cli.running._fail", return_value=1) as fail:
            status = train_lms(places["data"], OUT, f"--max-update={updates}")
        return mock.Mock(returncode=status, stderr=str(fail.call_args))

    results = try_with_foreign_files(lambda: run(1), lambda: run(2), [1], 10)
    assert results[0].returncode == 0
