"""An experiment as options and as a YAML file."""

import shutil
from dataclasses import replace

import pytest
from experiments import experiment, parser_of
from harness import ROOT

from fairseq_advaug.cli.experiment_file import write_down
from fairseq_advaug.errors import UsageError
from fairseq_advaug.experiments.checking import check_options


@pytest.fixture
def from_file(tmp_path):
    def read(content, *words):
        (tmp_path / "my.yaml").write_bytes(
            content.encode() if isinstance(content, str) else content
        )
        return experiment("--config", tmp_path / "my.yaml", *words)

    return read


@pytest.mark.parametrize("command", ["compare", "tune"])
def test_the_file_that_is_written_back_is_the_same_experiment(tmp_path, command):
    words = ["--out", tmp_path / "ẹ̀kọ́ #1", "-s", "no", "-t", "on", "--trainpref", "a, b.tsv"]
    words += [
        "--method",
        "baseline,sca@prob=0.1",
        "--no-header",
        "--delimiter",
        "tab",
        "--lowercase",
    ]
    words += ["--columns", "1", "yes", "--lenpen", "0.6,1", "--monolingual", "m", "--tag", "<BT>"]
    words += ["--monolingual", "n", "o", "--from", "old", "--keep-split", "--fp32"]
    words += ["--shared-settings", "pretrain=2,dropout=0.4", "--testpref", "x,y"]
    words += ["--test", "a", "s", "r0", "r1", "--test", "b", "t", "u", "--noise", "typos:0.10"]
    words += ["--space", "lr=1,2", "dropout=0..1"] * (command == "tune")
    words += ["--", "--adam-betas", "(0.9, 0.98)", "--max-epoch=3", "--patience", "-1"]
    first = experiment(*words, name=command)
    write_down(parser_of(command), first)
    assert experiment("--config", first.out / "experiment.yaml", name=command) == first
    assert (first.epochs, first.source_lang, first.rounds) == (3, "no", 3)
    assert [path.name for path in first.monolingual] == ["m", "n", "o"]


def test_options_override_the_file_and_its_rivals(from_file):
    found = from_file("updates: 9\nseeds: 2\nbpe-merges: 5\nsize: big", "--epochs=3", "--pieces=7")
    assert (found.epochs, found.updates, found.seeds, found.pieces) == (3, None, 2, 7)
    assert (found.size, found.prepare) == ("big", {})


def test_any_key_may_be_left_empty(from_file):
    assert from_file("test: null\nmonolingual:\nflags: ~\nseeds: 2") == experiment("--seeds", 2)


def test_default_flags_keep_their_quoted_values():
    found = experiment("--default-flags", "--adam-betas '(0.9, 0.98)'")
    assert found.default_flags == ("--adam-betas", "(0.9, 0.98)")


def test_a_file_as_windows_saves_it(from_file):
    text = "method:\n  - baseline\n  - aut\nlm_epochs: 2\nlowercase: True\nflags: [--lr, 3e-3]\n"
    assert from_file(text.replace("\n", "\r\n").encode("utf-8-sig")) == from_file(text)
    assert from_file(text).flags == ("--lr", "3e-3")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "one for each option"),
        ("epoch: 3", "`epoch` is no option"),
        ("epochs: 3\nepochs: 4", "`epochs` twice"),
        ("epochs: many", "invalid int value"),
        ("size: huge", "invalid choice"),
        ("lowercase: perhaps", "true or false"),
        ("method: {a: b}", "a value or a list"),
        ("test: [a, b, c]", "a list of lists"),
        ("flags: --tag 'x", "end each quotation"),
        ("method: [a", "no valid YAML"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(from_file, content, message):
    with pytest.raises(UsageError, match=r"my\.yaml") as error:
        from_file(content)
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--epochs 0", "above 0"),
        ("--epochs 2 -- --max-epoch 3", "different values"),
        ("--upsample 2", "without --monolingual"),
        ("--upsample 1", "without --monolingual"),
        ("--validpref a,b", "takes one set"),
        ("--out a:b", "colon"),
    ],
)
def test_a_bad_option_is_refused(words, message):
    with pytest.raises(UsageError, match=message):
        experiment(*words.split())


def test_a_users_own_file_in_the_folder_is_kept(tmp_path):
    (own := tmp_path / "experiment.yaml").write_text("# Mine\nepochs: 3\n")
    write_down(parser_of(), replace(experiment("--config", own), out=tmp_path))
    assert own.read_text() == "# Mine\nepochs: 3\n"
    assert experiment("--config", tmp_path / "experiment.filled.yaml").epochs == 3


def test_an_edit_of_the_written_file_is_kept(tmp_path):
    write_down(parser_of(), experiment("--out", tmp_path, "--seeds", 2))
    own = tmp_path / "experiment.yaml"
    own.write_text(edited := own.read_text().replace("seeds: 2", "seeds: 5"))
    write_down(parser_of(), experiment("--out", tmp_path))
    assert own.read_text() == edited


def test_the_file_in_a_copied_folder_works_in_the_copy(tmp_path):
    (tmp_path / "first" / "stages").mkdir(parents=True)
    write_down(parser_of(), experiment("--out", tmp_path / "first"))
    file = shutil.copytree(tmp_path / "first", tmp_path / "copy") / "experiment.yaml"
    assert experiment("--config", file).out == tmp_path / "copy"
    assert experiment("--config", file, "--out", "other").out.name == "other"
    assert experiment("--config", shutil.copy(file, tmp_path)).out == tmp_path / "first"


@pytest.mark.parametrize(
    "line", ["flags: --adam-betas open('c','w')", "default-flags: --adam-betas open('c','w')"]
)
def test_code_in_a_file_is_refused(from_file, line):
    with pytest.raises(UsageError, match="adam-betas"):
        check_options(from_file(line.replace("open('c','w')", "\"open('c','w')\"")))


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("*/experiments/*.yaml")), ids=lambda path: path.stem
)
def test_our_own_experiment_files_are_valid(path):
    assert check_options(experiment("--config", path))


def test_subwords_on_the_command_line_never_drop_a_files_starting_model(from_file):
    assert from_file("from: old", "--pieces", "500").start.name == "old"
    assert from_file("pretrained: t5", "--pieces", "500").prepare["pretrained"] == "t5"
    assert from_file("pieces: 500", "--from", "old").pieces is None
