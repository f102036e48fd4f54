"""The scripts of examples/, on miniature corpora of synthetic text in the real layouts.

Most are checked by `--dry-run`, which prepares their text and builds their models.
"""

import functools
import gzip
import hashlib
import http.server
import io
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tarfile
import threading

import pytest
from harness import SMALL_JOINT_LM, SMALL_SHAPE, load
from warm_commands import EXAMPLES, run_recipe, start_recipe, warm_path

from fairseq_advaug.experiments.flags import parse_flags
from fairseq_advaug.text.words import Tokenizer

FLAGS = ["--", "--cpu", *SMALL_SHAPE]
ONE_STAGE = ["--shared-settings", "none"]
ANY_LANGUAGE = ["--accept", "language"]  # The synthetic source is English, whatever it is called.
DRY = ["--out", "out", "--dry-run", *ANY_LANGUAGE, *FLAGS]


@pytest.fixture
def recipe(tmp_path):
    return functools.partial(run_recipe, tmp_path)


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
        texts = ["It’s here", "R&amp;D pays", "We left the U.S."]
        segments = [f'<seg id="{i}"> {s} </seg>' for i, s in enumerate(texts)]
        for name in sets:
            xml = ["<mteval>", "<title>t</title>", *segments, "</mteval>"]
            files[f"{pair}/{name}.{pair}.{lang}.xml"] = lines(xml)
    return archive(files)


def pairs_of(out):
    splits = json.loads((out / "data" / "prepare.json").read_text())["splits"]
    return {name: split["pairs"] for name, split in splits.items()}


def lines_of(out, *names):
    return [len((out / "text" / name).read_text().splitlines()) for name in names]


def results_of(out):
    assert (out / "report-test" / "report.html").exists()
    return json.loads((out / "report-test" / "results.json").read_text())


def planned(result, program):
    """The flags of each command of a dry run that starts with these words."""
    commands = [line for line in result.stdout.splitlines() if line.startswith(f"{program} ")]
    return [parse_flags(shlex.split(line[line.index(" -") :])) for line in commands]


def assert_has(flags, expected):
    wanted = parse_flags(expected.split())
    assert {name: flags.get(name) for name in wanted} == wanted


def started(result):
    return re.findall(r"^(\S+): started", result.stderr, re.MULTILINE)


@pytest.fixture
def multi30k(sentences, tmp_path):
    (folder := tmp_path / "my $(corpus) 'x'").mkdir()
    for name, count in (("train", 100), ("val", 5), ("test_2016_flickr", 4)):
        (folder / f"{name}.de.gz").write_bytes(gzip.compress(lines(sentences(0, count))))
        (folder / f"{name}.en").write_bytes(lines(sentences(1, count)))
    return folder


def test_the_quickstart_reaches_a_score(recipe, tmp_path):
    flags = [*FLAGS, *SMALL_JOINT_LM, "--max-update=2", "--max-tokens=128"]
    (python := tmp_path / "python").write_text(  # It makes the synthetic corpus small.
        f"#!{sys.executable}\nimport pathlib, sys\n"
        "from fairseq_advaug.text.toy_language import write_corpus\n"
        "assert sys.argv[1:3] == ['-m', write_corpus.__module__]\n"
        "write_corpus(pathlib.Path(sys.argv[3]), train=300, valid=5, test=5)\n"
    )
    python.chmod(0o755)
    result = recipe("quickstart", "--epochs", 1, *flags, PATH=f"{tmp_path}:{warm_path()}")
    assert result.stdout.splitlines()[-1].startswith("BLEU")
    assert len((tmp_path / "runs/quickstart/model/test.hyp").read_text().splitlines()) == 5


def test_of_two_recipes_on_one_folder_the_second_waits_and_finds_the_work_done(
    recipe, multi30k, tmp_path
):
    options = ["--corpus", multi30k, "--pairs", 60, "--out", "my runs; *", "--updates", 2]
    options += ["--method", "baseline", *ANY_LANGUAGE]
    with start_recipe(tmp_path, "multi30k", *options, *FLAGS) as first:
        assert any("unpack.py" in line for line in first.stderr)  # It has the folder by now.
        second = recipe("multi30k", *options, *FLAGS)
        assert "baseline-seed1: started" in first.stderr.read()
        score = first.stdout.read().splitlines()[-1]
    assert first.returncode == 0 and "waiting" in second.stderr and not started(second)
    assert score.startswith("BLEU") and second.stdout.splitlines()[-1] == score
    assert pairs_of(tmp_path / "my runs; *") == {"train": 60, "valid": 5, "test": 4}
    assert "name another --out" in recipe("multi30k", *options, "--pairs", 9, fails=True).stderr


def test_a_sweep_and_its_stages_reach_fairseq(recipe, multi30k):
    options = [EXAMPLES / "multi30k.sh", "--corpus", multi30k, "--source", "en", "--updates", 2]
    method = "advaug@warm=1@both-ways=1@src-ratio=0.2"
    result = recipe("sweep", "alpha", *options, *DRY, METHODS=method, VALUES="4")
    baseline, warm, both_ways, last = planned(result, "fairseq-train")
    assert baseline["advaug-terms"] == warm["advaug-terms"] == ("clean",)
    assert_has(
        last,
        "-s en -t de --advaug-terms clean,aut:alpha=4,adv:alpha=4 --advaug-src-ratio 0.2 "
        "--advaug-curriculum-half-life 5 "
        f"--finetune-from-model {both_ways['save-dir'][0]}/checkpoint_last.pt",
    )


def test_iwslt14_german_is_downloaded_and_split(recipe, sentences, mirror, tmp_path):
    sets = ["TED.dev2010", "TEDX.dev2012", "TED.tst2010", "TED.tst2011", "TED.tst2012"]
    packed = wit3(sentences, ("de", "en"), [f"IWSLT14.{name}" for name in sets])
    (mirror[0] / "de-en.tgz").write_bytes(packed)
    result = recipe("iwslt14", *DRY, **mirror[1])
    assert lines_of(tmp_path / "out", "train.de", "valid.de", "test.de") == [97, 4, 15]
    assert_has(planned(result, "fairseq-advaug prepare")[0], "--lowercase --bpe-merges 10000")
    assert_has(
        planned(result, "fairseq-train")[0],
        "--arch advaug_transformer_iwslt --augment sca --dropout 0.3 --weight-decay 0.0001 "
        "--max-update 50000 --warmup-updates 4000",
    )
    references = (tmp_path / "out/text/test.en").read_text().splitlines()
    assert [" ".join(Tokenizer("en", "moses", True).split(line)) for line in references[:3]] == [
        "it 's here",
        "r & amp ; d pays",
        "we left the u.s .",
    ]


@pytest.mark.parametrize("lang", ["es", "he"])
def test_iwslt14_keeps_the_case_of_the_other_languages(recipe, sentences, tmp_path, lang):
    inner = wit3(sentences, (lang, "en"), ["IWSLT14.TED.tst2013", "IWSLT14.TED.tst2014"])
    (tmp_path / "2014-01.tgz").write_bytes(
        archive({f"2014-01/texts/{lang}/en/{lang}-en.tgz": inner})
    )
    result = recipe("iwslt14", "--source", lang, "--corpus", "2014-01.tgz", *DRY)
    assert lines_of(tmp_path / "out", "train.en", "valid.en", "test.en") == [101, 3, 3]
    assert "lowercase" not in planned(result, "fairseq-advaug prepare")[0]
    assert (tmp_path / "out/text/test.en").read_text().startswith("It’s here\nR&D pays\n")


def test_iwslt16_reports_both_test_sets(recipe, sentences, tmp_path):
    inner = wit3(sentences, ("en", "fr"), [f"IWSLT16.TED.tst201{year}" for year in "234"])
    (tmp_path / "2016-01.tgz").write_bytes(archive({"2016-01/texts/en/fr/en-fr.tgz": inner}))
    result = recipe("iwslt16", "--corpus", "2016-01.tgz", *DRY)
    assert re.findall(r"# report-(\w+)", result.stdout) == ["tst2013", "tst2014"]
    assert_has(
        planned(result, "fairseq-train")[0],
        "--arch advaug_transformer_base --advaug-src-ratio 0.15 --advaug-tgt-ratio 0.30 "
        "--max-update 40000 --update-freq 8 --advaug-curriculum-half-life 100000",
    )


@pytest.mark.parametrize(
    ("paper", "valid", "flags"),
    [
        ("advaug", 3, "--advaug-tgt-ratio 0.15 --advaug-curriculum-half-life 1000000"),
        ("sca", 6, "--arch advaug_transformer_big --augment sca --max-update 300000"),
    ],
)
def test_wmt14_joins_its_three_corpora(recipe, sentences, tmp_path, paper, valid, flags):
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
    result = recipe("wmt14", "--paper", paper, "--corpus", corpus, "--workers", 1, *DRY)
    assert lines_of(tmp_path / "out", "train.de", "valid.de", "test.de") == [90, valid, 3]
    assert_has(planned(result, "fairseq-train")[0], f"{flags} --save-interval-updates 5000")


def test_nist_passes_on_every_reference(recipe, sentences, tmp_path):
    files = {"train.zh": lines(sentences(0)), "train.en": lines(sentences(1))}
    for name in ("nist06", "nist02"):
        files[f"{name}.zh"] = lines(sentences(0, 3))
        files |= {f"{name}.en{number}": lines(sentences(1, 3)) for number in range(4)}
    (tmp_path / "ldc.tgz").write_bytes(archive(files))
    result = recipe("nist", "--corpus", "ldc.tgz", *DRY)
    references = " ".join(f"out/text/nist02.en{number}" for number in range(4))
    assert f"--test nist02 out/text/nist02.zh {references}" in result.stderr
    assert re.findall(r"# report-(\w+)", result.stdout) == ["nist02", "nist06"]
    assert_has(
        planned(result, "fairseq-train")[0],
        "--share-decoder-input-output-embed --advaug-tgt-ratio 0.50 "
        "--advaug-curriculum-half-life 250000",
    )


def test_text_without_spaces_gets_a_joined_dictionary_for_both_ways(recipe, sentences, tmp_path):
    (tmp_path / "text.zh").write_bytes(lines(s.replace(" ", "") for s in sentences(0)))
    (tmp_path / "text.en").write_bytes(lines(sentences(1)))
    files = ["--source-file", "text.zh", "--target-file", "text.en", "--pieces", 400, *ANY_LANGUAGE]
    plan = recipe("compare", *files, "--method", "baseline,recommended", "--dry-run").stdout
    assert "--sentencepiece 400 --joined-dictionary" in plan and "seed1/both-ways" in plan


def test_compare_holds_out_one_reference_even_if_one_language_begins_the_other(
    recipe, sentences, tmp_path
):
    for side, name in enumerate(("my source", "my target")):
        (tmp_path / name).write_bytes(lines(sentences(side) * 2))
    options = ["--source-file", "my source", "--target-file", "my target", "--pieces", 100]
    options += ANY_LANGUAGE
    options += ["--source", "pt_BR", "--target", "pt", "--method", "baseline", "--updates", 2]
    recipe(
        "compare", *options, *ONE_STAGE, "--noise", "typos:0.1", "--beam", 1, "--out", "out", *FLAGS
    )
    results = results_of(tmp_path / "out")
    assert list(results["sources"]) == ["clean", "typos:0.1"]
    (references,) = results["references"]
    trained_on = (tmp_path / "out/text/train.pt").read_text().splitlines()
    assert set(references) <= set(sentences(1)) - set(trained_on)


def test_back_translation_resumes_shard_by_shard_and_refuses_other_settings(
    recipe, data, sentences, tmp_path
):
    (tmp_path / "text").write_bytes(lines(sentences(1, 5)))
    options = ["--data", data, "--monolingual", "text", "--generation", "sampling", "--tag", "<BT>"]
    options += ["--shard-lines", 3, "--reverse-epochs", 1, "--updates", 2, "--beam", 1]
    options += ["--method", "advaug", "--out", "out", *ONE_STAGE]
    flags, out = [*FLAGS, *SMALL_JOINT_LM], tmp_path / "out"
    recipe("backtranslate", *options, "--upsample", 1, *flags)
    assert pairs_of(out)["train1"] == 5
    criterion = load(out / "advaug-seed1/checkpoint_last.pt")["cfg"]["criterion"]
    assert criterion["advaug_synthetic_part"] == 1
    said = recipe("backtranslate", *options, "--upsample", 8, *flags, fails=True).stderr
    assert "--upsample-primary 1, where you ask for --upsample-primary 8" in said

    first, second = sorted(out.glob("shards/*.generated"))
    kept, sampled = first.read_bytes(), re.findall("^H-.*", second.read_text(), re.MULTILINE)
    second.unlink()
    shutil.rmtree(out / "data")
    assert not started(recipe("backtranslate", *options, *flags))  # The same pairs come out.
    assert first.read_bytes() == kept  # It holds times, which a second translation would change.
    assert re.findall("^H-.*", second.read_text(), re.MULTILINE) == sampled


def test_compare_back_translates_from_raw_text_and_resumes(text, tmp_path):
    (tmp_path / "mono").write_bytes(lines((text / "train.tgt").read_text().splitlines()[:4]))
    options = [
        "-s",
        "src",
        "-t",
        "tgt",
        "--trainpref",
        text / "valid",
        "--validpref",
        text / "test",
    ]
    options += ["--testpref", text / "test", "--tokenizer", "none", "--fallback", "none"]
    options += ["--monolingual", tmp_path / "mono", "--shard-lines", 2, "--reverse-epochs", 1]
    options += [*ONE_STAGE, "--keep-split"]
    options += ["--method", "baseline", "--updates", 1, "--beam", 1, "--out", tmp_path / "out"]
    command = ["fairseq-advaug", "compare", *map(str, options), *FLAGS]
    variables = {**os.environ, "PATH": warm_path()}
    (obstacle := tmp_path / "out/stages/shards/aaaab.log").mkdir(parents=True)
    assert subprocess.run(command, env=variables).returncode == 1
    (first,) = tmp_path.glob("out/shards/*.generated")
    kept = first.read_bytes()
    obstacle.rmdir()
    subprocess.run(command, env=variables, check=True)
    synthetic = json.loads((tmp_path / "out/data/prepare.json").read_text())["splits"]["train1"]
    assert first.read_bytes() == kept and synthetic["pairs"] + synthetic["dropped"]["empty"] == 4


def test_back_translation_shows_its_plan(recipe, data, text):
    options = ["--data", data, "--monolingual", text / "train.tgt", "--shard-lines", 400]
    result = recipe(
        "backtranslate", *options, "--generation", "top10", "--upsample", 2, "--dry-run", *FLAGS
    )
    reverse, _, forward = planned(result, "fairseq-train")
    assert_has(reverse, "-s tgt -t src --max-epoch 30")
    assert_has(forward, "-s src -t tgt --max-epoch 15 --upsample-primary 2")
    assert result.stdout.count("--beam 1 --sampling --sampling-topk 10") == 2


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
        (["--method", "sca@alpha=4"], "no term to set it for"),
        (["--method", "sca@average=1.5"], "@average takes a whole number"),
        (["--epochs", "0"], "whole number"),
        (["--epoch", "3"], "unrecognized arguments"),
        (["--corpus", "missing"], "does not exist"),
    ],
)
def test_a_bad_option_is_refused(recipe, arguments, message):
    assert message in recipe("multi30k", "--corpus", ".", *arguments, fails=True).stderr


def test_americasnlp_takes_one_language_from_the_tasks_repository(
    recipe, sentences, mirror, tmp_path
):
    def pairs(stem, lang, count):
        return {
            f"{stem}.es": lines(sentences(0, count)),
            f"{stem}.{lang}": lines(sentences(1, count)),
        }

    files = pairs("data/wixarika-spanish/train", "wix", 60) | pairs(
        "data/wixarika-spanish/dev", "hch", 5
    )
    files |= pairs("pilot_data/wixarika-spanish/train", "wix", 9)
    files |= pairs("data/raramuri-spanish/train", "tar", 50) | pairs(
        "data/raramuri-spanish/dev", "tar", 7
    )
    files |= {"data/wixarika-spanish/test.es": lines(sentences(0, 4))}
    files |= {"test_data/test.hch": lines(sentences(1, 4))}
    name = (EXAMPLES / "lib/downloads/americasnlp.txt").read_text().strip().rpartition("/")[2]
    (mirror[0] / name).write_bytes(archive({f"task/{k}": v for k, v in files.items()}))
    recipe("americasnlp", "--target", "hch", *DRY, **mirror[1])
    assert lines_of(tmp_path / "out", "train.hch", "valid.hch", "test.hch") == [60, 5, 4]
    shutil.rmtree(tmp_path / "out")
    options = ["--target", "tar", "--corpus", mirror[0] / name, "--method", "baseline"]
    assert "half of the dev set" in recipe("americasnlp", *options, *DRY).stderr
    assert lines_of(tmp_path / "out", "train.tar", "valid.es", "test.tar") == [50, 3, 4]
