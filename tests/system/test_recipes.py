"""The scripts of examples/, on miniature corpora of synthetic text in the real layouts."""

import functools
import gzip
import hashlib
import http.server
import io
import itertools
import json
import os
import subprocess
import sys
import tarfile
import threading

import pytest
import torch
from harness import ROOT, SMALL_JOINT_LM, SMALL_SHAPE, load
from standings import Standings

EXAMPLES = ROOT / "examples"
QUICK = ["--size", "tiny", "--updates", "2", "--lm-epochs", "1"]
FLAGS = ["--", *SMALL_SHAPE, *SMALL_JOINT_LM]


@pytest.fixture(scope="module")
def warm_commands(tmp_path_factory):
    """A PATH whose fairseq commands are forked from a process that has done their imports."""
    folder = tmp_path_factory.mktemp("bin")
    script = ROOT / "tests" / "warm_commands.py"
    with subprocess.Popen([sys.executable, script, folder], stdout=subprocess.PIPE) as server:
        assert b"ready\n" in server.stdout  # Imports may print before it.
        yield f"{folder}{os.pathsep}{os.environ['PATH']}"
        server.kill()


@pytest.fixture
def recipe(tmp_path, warm_commands):
    def run(name, *arguments, fails=False, **environment):
        command = [EXAMPLES / f"{name}.sh", *map(str, arguments)]
        environment = {
            **os.environ,
            "ADVAUG_USE_ACTIVE_ENV": "1",
            "PATH": warm_commands,
            **environment,
        }
        result = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert (result.returncode != 0) == fails, result.stderr[-3000:]
        return result

    return run


@pytest.fixture
def sentences(text):
    def of(side, count=100):
        return (text / f"train.{('src', 'tgt')[side]}").read_text().splitlines()[:count]

    return of


@pytest.fixture
def mirror(tmp_path):
    """A folder, and the loopback address that serves it."""
    (folder := tmp_path / "mirror").mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield folder, {"ADVAUG_MIRROR": f"http://127.0.0.1:{server.server_port}", "no_proxy": "*"}
        server.shutdown()


def lines(sentences):
    return "".join(f"{sentence}\n" for sentence in sentences).encode()


def archive(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


def wit3(sentences, langs, sets):
    pair, files = "-".join(langs), {}
    for side, lang in enumerate(langs):
        tags = [
            "<url>u</url>",
            "<keywords>k</keywords>",
            "<talkid>1</talkid>",
            "<title>a b</title>",
        ]
        files[f"{pair}/train.tags.{pair}.{lang}"] = lines([*tags, *sentences(side)])
        segments = [f'<seg id="{i}"> {s} </seg>' for i, s in enumerate(sentences(side, 3))]
        for name in sets:
            xml = ["<mteval>", "<title>t</title>", *segments, "</mteval>"]
            files[f"{pair}/{name}.{pair}.{lang}.xml"] = lines(xml)
    return archive(files)


def settings_of(out):
    return json.loads((out / "data" / "prepare.json").read_text())["settings"]


def pairs_of(out):
    splits = json.loads((out / "data" / "prepare.json").read_text())["splits"]
    return {name: split["pairs"] for name, split in splits.items()}


def results_of(out, test_set="test"):
    assert (out / f"report-{test_set}" / "report.html").exists()
    return json.loads((out / f"report-{test_set}" / "results.json").read_text())


def criterion_of(folder):
    return load(folder / "checkpoint_last.pt")["cfg"]["criterion"]


@pytest.fixture
def multi30k(sentences, tmp_path):
    (folder := tmp_path / "my $(corpus) 'x'").mkdir()
    for name, count in (("train", 100), ("val", 5), ("test_2016_flickr", 4)):
        (folder / f"{name}.de.gz").write_bytes(gzip.compress(lines(sentences(0, count))))
        (folder / f"{name}.en").write_bytes(lines(sentences(1, count)))
    return folder


def test_the_quickstart_reaches_a_score(recipe, tmp_path):
    result = recipe("quickstart", "--epochs", 1, *FLAGS, "--max-update=2", "--max-tokens=128")
    assert result.stdout.splitlines()[-1].startswith("BLEU")
    assert len((tmp_path / "runs/quickstart/model/test.hyp").read_text().splitlines()) == 200


def test_multi30k_prints_its_commands_and_a_rerun_skips_them(recipe, multi30k, tmp_path):
    arguments = ["--corpus", multi30k, "--pairs", 60, "--out", "my runs; *", *QUICK]
    first = recipe("multi30k", *arguments, *FLAGS)
    assert all(
        f"+ {name} " in first.stderr for name in ("fairseq-train", "fairseq-generate", "sacrebleu")
    )
    assert pairs_of(tmp_path / "my runs; *") == {"train": 60, "valid": 5, "test": 4}
    again = recipe("multi30k", *arguments, *FLAGS)
    assert "+ fairseq-train" not in again.stderr and "+ fairseq-generate" not in again.stderr
    assert again.stdout.splitlines()[-1] == first.stdout.splitlines()[-1]
    assert "name another --out" in recipe("multi30k", *arguments, "--pairs", 9, fails=True).stderr


def test_a_sweep_and_pre_training_reach_fairseq(recipe, multi30k, tmp_path):
    options = [EXAMPLES / "multi30k.sh", "--corpus", multi30k, "--out", tmp_path / "out", *QUICK]
    method = "advaug@warm=1@both-ways=1@src-ratio=0.2"
    recipe("sweep", "alpha", *options, *FLAGS, METHODS=method, VALUES="4")
    folder = tmp_path / "out" / f"{method}@alpha=4-seed1"
    criterion = criterion_of(folder)
    assert criterion["advaug_terms"] == "clean,aut:alpha=4,adv:alpha=4"
    assert (criterion["advaug_src_ratio"], criterion["advaug_curriculum_half_life"]) == (0.2, 5)
    assert "train1 de-en 100 examples" in (folder / "both-ways" / "train.log").read_text()
    assert "both-ways/checkpoint_last.pt" in (folder / "train.log").read_text()
    assert (tmp_path / "out" / "report-test" / "figures" / "sweep-1.pdf").exists()


def test_methods_share_their_pre_training_and_the_average_is_scored(recipe, multi30k, tmp_path):
    methods = ["baseline@pretrain=1", "blank@pretrain=1@average=2"]
    options = ["--corpus", multi30k, "--out", "out", "--method", ",".join(methods), "--epochs", 3]
    assert recipe("multi30k", *options, *FLAGS).stderr.count("+ fairseq-train") == 3
    out = tmp_path / "out"
    assert "train1 de-en 100 examples" in (out / "pretrain1-seed1" / "train.log").read_text()
    plain, averaged = (out / f"{method}-seed1" for method in methods)
    for folder in (plain, averaged):
        assert "pretrain1-seed1/checkpoint_last.pt" in (folder / "train.log").read_text()
    scored = [tmp_path / run["checkpoint"] for run in results_of(out)["runs"]]
    assert scored == [plain / "checkpoint_best.pt", averaged / "average.pt"]
    second, third, mean = (
        load(averaged / f"{name}.pt")["model"]["encoder.embed_tokens.weight"]
        for name in ("checkpoint2", "checkpoint3", "average")
    )
    torch.testing.assert_close(mean, (second + third) / 2)


def test_recommended_is_the_grids_best_and_takes_settings(recipe, multi30k, tmp_path):
    method = "recommended@pretrain=1"
    options = ["--corpus", multi30k, "--out", "out", "--method", method, *QUICK, *FLAGS]
    commands = recipe("multi30k", *options).stderr
    folder = tmp_path / "out" / f"{method}-seed1"
    best = Standings(ROOT / "benchmarks" / "results").seeds("recommended")[0]["setting"].split()
    flags = dict(itertools.pairwise(best))  # The last stage's value wins.
    cfg = load(folder / "checkpoint_last.pt")["cfg"]
    assert cfg["criterion"]["advaug_terms"] == flags["--advaug-terms"]
    assert cfg["model"].dropout == float(flags["--dropout"])
    assert list(cfg["optimization"]["lr"]) == [float(flags["--lr"])]
    assert cfg["checkpoint"]["finetune_from_model"] == "out/pretrain1-seed1/checkpoint_last.pt"
    assert f"--path out/{folder.name}/average.pt" in commands


def test_iwslt14_german_is_downloaded_and_split(recipe, sentences, mirror, tmp_path):
    sets = ["TED.dev2010", "TEDX.dev2012", "TED.tst2010", "TED.tst2011", "TED.tst2012"]
    packed = wit3(sentences, ("de", "en"), [f"IWSLT14.{name}" for name in sets])
    (mirror[0] / "de-en.tgz").write_bytes(packed)
    recipe("iwslt14", "--out", "out", *QUICK, *FLAGS, **mirror[1])
    assert pairs_of(tmp_path / "out") == {"train": 97, "valid": 4, "test": 15}
    assert results_of(tmp_path / "out")["runs"][0]["system"] == "sca"


@pytest.mark.parametrize("lang", ["es", "he"])
def test_iwslt14_reads_the_nested_archive(recipe, sentences, tmp_path, lang):
    inner = wit3(sentences, (lang, "en"), ["IWSLT14.TED.tst2013", "IWSLT14.TED.tst2014"])
    (tmp_path / "2014-01.tgz").write_bytes(
        archive({f"2014-01/texts/{lang}/en/{lang}-en.tgz": inner})
    )
    options = ["--source", lang, "--corpus", "2014-01.tgz", "--method", "blank", "--out", "out"]
    recipe("iwslt14", *options, *QUICK, *FLAGS)
    assert pairs_of(tmp_path / "out") == {"train": 101, "valid": 3, "test": 3}


def test_iwslt16_reports_both_test_sets(recipe, sentences, tmp_path):
    inner = wit3(sentences, ("en", "fr"), [f"IWSLT16.TED.tst201{year}" for year in "234"])
    (tmp_path / "2016-01.tgz").write_bytes(archive({"2016-01/texts/en/fr/en-fr.tgz": inner}))
    recipe("iwslt16", "--corpus", "2016-01.tgz", "--out", "out", *QUICK, *FLAGS)
    assert all(
        len(results_of(tmp_path / "out", name)["runs"]) == 1 for name in ("tst2013", "tst2014")
    )


@pytest.mark.parametrize(("paper", "valid"), [("advaug", 3), ("sca", 6)])
def test_wmt14_joins_its_three_corpora(recipe, sentences, tmp_path, paper, valid):
    (corpus := tmp_path / "corpus").mkdir()
    for name, part in (
        ("europarl-v7", "training/europarl-v7"),
        ("commoncrawl", "commoncrawl"),
        ("nc-v9", "training/news-commentary-v9"),
    ):
        files = {
            f"{part}.de-en.{lang}": lines(sentences(side, 30))[:-1]
            for side, lang in enumerate(("en", "de"))
        }
        (corpus / f"training-parallel-{name}.tgz").write_bytes(archive(files))
    for side, lang in enumerate(("en", "de")):
        for year in (2012, 2013, 2014):
            (corpus / f"newstest{year}.{lang}").write_bytes(lines(sentences(side, 3)))
    recipe("wmt14", "--paper", paper, "--corpus", corpus, "--out", "out", *QUICK, *FLAGS)
    assert pairs_of(tmp_path / "out") == {"train": 90, "valid": valid, "test": 3}
    assert criterion_of(tmp_path / "out" / f"{paper}-seed1")["advaug_tgt_ratio"] == 0.15


def test_nist_scores_against_every_reference(recipe, sentences, tmp_path):
    files = {"train.zh": lines(sentences(0)), "train.en": lines(sentences(1))}
    for name in ("nist06", "nist02"):
        files[f"{name}.zh"] = lines(sentences(0, 3))
        files |= {f"{name}.en{number}": lines(sentences(1, 3)) for number in range(4)}
    (tmp_path / "ldc.tgz").write_bytes(archive(files))
    recipe("nist", "--corpus", "ldc.tgz", "--out", "out", *QUICK, *FLAGS)
    assert "nrefs:4" in results_of(tmp_path / "out", "nist02")["signatures"]["bleu"]
    assert settings_of(tmp_path / "out")["tokenizer"] == "moses"


def test_pre_training_without_a_joined_dictionary_is_refused_at_once(recipe, sentences, tmp_path):
    (tmp_path / "text.zh").write_bytes(lines(s.replace(" ", "") for s in sentences(0)))
    (tmp_path / "text.en").write_bytes(lines(sentences(1)))
    files = ["--source-file", "text.zh", "--target-file", "text.en", "--pieces", 100]
    said = recipe("compare", *files, "--method", "baseline,recommended", *QUICK, fails=True).stderr
    assert "@pretrain=0" in said and "+ fairseq-train" not in said


def test_compare_goes_from_two_files_to_a_report_without_leaks(recipe, sentences, tmp_path):
    (tmp_path / "my text.zh").write_bytes(lines(s.replace(" ", "") for s in sentences(0) * 2))
    (tmp_path / "my text.en").write_bytes(lines(sentences(1) * 2))
    files = ["--source-file", "my text.zh", "--target-file", "my text.en", "--pieces", 100]
    recipe(
        "compare",
        *files,
        "--noise",
        "word:0.1,typos:0.1",
        "--seeds",
        2,
        "--out",
        "out",
        *QUICK,
        *FLAGS,
    )
    results = results_of(tmp_path / "out")
    runs = [(run["system"], run["seed"], bool(run["curves"]["valid"])) for run in results["runs"]]
    assert runs == [(name, seed, True) for name in ("baseline", "advaug") for seed in (1, 2)]
    assert list(results["sources"]) == ["clean", "word:0.1", "typos:0.1"]
    assert not set(results["references"][0]) & set(
        (tmp_path / "out/text/train.en").read_text().splitlines()
    )


@pytest.mark.parametrize("generation", ["beam", "beam+noise", "sampling", "top10"])
def test_back_translation_is_sharded_and_resumes(recipe, data, text, tmp_path, generation):
    options = ["--data", data, "--monolingual", text / "valid.tgt", "--generation", generation]
    options += ["--shard-lines", 20, "--reverse-epochs", 1, "--upsample", 2, "--method", "advaug"]
    options += [
        "--out",
        "out",
        *(["--tag", "<BT>"] if generation == "beam" else []),
        *QUICK,
        *FLAGS,
    ]
    assert recipe("backtranslate", *options).stderr.count("+ fairseq-interactive") == 2
    assert pairs_of(tmp_path / "out")["train1"] == 27
    assert criterion_of(tmp_path / "out" / "advaug-seed1")["advaug_synthetic_part"] == 1
    if generation == "sampling":
        shard = tmp_path / "out" / "shards" / "aaaab.generated"
        sampled = [line for line in shard.read_text().splitlines() if line.startswith("H-")]
        shard.unlink()
        assert recipe("backtranslate", *options).stderr.count("+ fairseq-interactive") == 1
        assert set(sampled) <= set(shard.read_text().splitlines())


def test_a_wrong_or_missing_download_says_where_to_get_the_file(recipe, mirror, tmp_path):
    assert "fetch it by hand" in recipe("multi30k", fails=True, **mirror[1]).stderr
    (mirror[0] / "train.de.gz").write_bytes(b"other")
    assert "does not have the checksum" in recipe("multi30k", fails=True, **mirror[1]).stderr
    assert not list((tmp_path / "runs" / "multi30k" / "download").iterdir())

    (tmp_path / "list").write_text(f"{hashlib.sha256(b'other').hexdigest()} unused/train.de.gz\n")
    command = [
        sys.executable,
        EXAMPLES / "lib" / "download.py",
        tmp_path / "list",
        tmp_path / "got",
    ]
    subprocess.run(command, env={**os.environ, **mirror[1]}, check=True)
    assert (tmp_path / "got" / "train.de.gz").read_bytes() == b"other"


def test_an_archive_writes_only_inside_its_folder(tmp_path):
    with tarfile.open(tmp_path / "bad.tar", "w") as tar:
        link = tarfile.TarInfo("link")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path)
        tar.addfile(link)
        for name in ("../up", str(tmp_path / "absolute"), "link/through", "a/.."):
            tar.addfile(tarfile.TarInfo(name), io.BytesIO())
    unpack = [
        sys.executable,
        EXAMPLES / "lib" / "unpack.py",
        tmp_path / "bad.tar",
        tmp_path / "raw",
        "*",
    ]
    subprocess.run(unpack, check=True)
    written = {str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*")}
    assert written == {"bad.tar", "raw", "raw/up", "raw/absolute", "raw/through"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--method", "avdaug"], "choose from baseline, advaug"),
        (["--method", "sca@alpha=4"], "no term to set"),
        (["--method", "sca@average=1.5"], "@average takes a whole number"),
        (["--epochs", "0"], "whole number"),
        (["--epoch", "3"], "unknown option"),
        (["--corpus", "missing"], "does not exist"),
    ],
)
def test_a_bad_option_is_refused(recipe, arguments, message):
    assert message in recipe("multi30k", "--corpus", ".", *arguments, fails=True).stderr
