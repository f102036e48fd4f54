"""The docs' commands run, and their references match the code."""

import importlib
import re
import shlex
import subprocess
import sys
from dataclasses import fields
from unittest import mock

import pytest
from harness import (
    PLUGIN,
    ROOT,
    SMALL_SHAPE,
    augment,
    fairseq,
    succeeds,
    train,
    training_flags,
)

from fairseq_advaug.augment.base import AUGMENTATIONS
from fairseq_advaug.common.flags import AdvAugCriterionConfig, AugmentedTranslationConfig
from fairseq_advaug.evaluation.metrics import METRICS
from fairseq_advaug.experiments.flags import parse_flags
from fairseq_advaug.experiments.methods import parse_method
from fairseq_advaug.experiments.presets import PRESETS
from fairseq_advaug.terms.base import TERMS, Term

DOCS = ROOT / "docs"


def rows_of(page):
    lines = (DOCS / page).read_text().splitlines()
    return [
        [cell.strip() for cell in line.split("|")[1:-1]] for line in lines if line.startswith("| ")
    ]


def code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


COMMANDS = {
    row[0]: row[1].strip("`")
    for row in rows_of("methods.md")
    if len(row) == 2 and row[1].startswith("`--")
}


@pytest.mark.parametrize("name", [name for name in PRESETS if name in COMMANDS])
def test_a_presets_documented_flags_are_its_own(name):
    documented, method = (
        parse_flags(COMMANDS[name].removesuffix("$LMS").split()),
        parse_method(name),
    )
    assert documented["advaug-terms"] == (method.terms,)
    assert documented.get("augment", ("none",)) == (method.augment,)
    assert all(method.preset.get(flag, value) == value for flag, value in documented.items())


@pytest.mark.parametrize("name", COMMANDS)
def test_each_documented_method_trains(data, text, lms, tmp_path, name):
    flags = COMMANDS[name].split()
    if "$LMS" in flags:
        flags.remove("$LMS")
        flags = [*augment("none", lms), *flags]
    if "pointers" in COMMANDS[name]:  # They need pieces for bytes.
        files = [f"--{split}pref={text / split}" for split in ("train", "valid")]
        data = tmp_path / "bytes"
        succeeds("prepare", "-ssrc", "-ttgt", *files, "--destdir", data, "--joined-dictionary")
    if name.endswith("+ BT"):
        (tmp_path / "generated").write_text(
            "".join(f"S-{i}\tla .\nH-{i}\t0\tthe .\n" for i in range(9))
        )
        options = ["--generated", tmp_path / "generated", *(["--noise"] if "noise" in name else [])]
        succeeds("add-synthetic", data, "--destdir", tmp_path / "mixed", *options)
        data = tmp_path / "mixed"
    last = train(data, tmp_path, *flags, "--no-save", "--disable-validation", updates=2).updates[-1]
    listed = (
        flags[flags.index("--advaug-terms") + 1] if "--advaug-terms" in flags else "clean,aut,adv"
    )
    for term in listed.split(",") if "advaug" in flags else ():
        assert f"{term.partition(':')[0]}_loss" in last
    assert last["gnorm"] > 0 and ("augmented" in last) == ("--augment" in flags)


def test_the_commands_for_a_stock_folder_run(text, train_lms, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    splits = [f"--{split}pref={text / split}" for split in ("train", "valid", "test")]
    fairseq("preprocess", "-ssrc", "-ttgt", *splits, "--destdir=data-bin")
    script = "".join(block for block in code_blocks("fairseq.md", "sh") if "data-bin" in block)
    script = script.replace("\\\n", "").replace("lm/de/", "lm/src/").replace("lm/en/", "lm/tgt/")
    assignment, *commands = map(shlex.split, script.splitlines())
    small = [*SMALL_SHAPE, "--max-update=1", "--max-tokens=256", "--cpu", "--num-workers=0"]
    scored = []
    for program, *arguments in commands:
        arguments = [str(PLUGIN) if word == "fairseq_advaug" else word for word in arguments]
        if program == "fairseq-train":
            arguments.remove("$LINE")
            fairseq("train", *arguments, *assignment[0].removeprefix("LINE=").split(), *small)
        elif program == "fairseq-generate":
            short = [*arguments, "--max-len-b=3", "--cpu", "--num-workers=0"]
            if "--user-dir" in arguments:
                output = fairseq("generate", *short).stdout
            else:  # This process has the plugin's repairs, which the command must do without.
                command = [sys.executable, "-m", "fairseq_cli.generate", *short]
                output = subprocess.check_output(command, text=True)
            scored.append(output.count("\nH-"))
        elif arguments[0] == "train-lm":
            assert train_lms(arguments[1], arguments[3], *arguments[4:], "--max-update=20") == 0
        else:
            succeeds(*arguments)
    assert scored == [len((text / "test.src").read_text().splitlines())] * 3


def test_the_documented_extension_is_the_example_and_trains(data, tmp_path):
    example = ROOT / "examples" / "my_methods"
    assert (example / "__init__.py").read_text() in (DOCS / "architecture.md").read_text()
    flags = ["--user-dir", example, "--criterion=advaug", "--advaug-terms=clean,jitter:std=0.05"]
    flags = training_flags(data, *flags, *augment("fade"), "--max-update=2", "--save-dir", tmp_path)
    output = subprocess.check_output([sys.executable, "-m", "fairseq_cli.train", *flags], text=True)
    assert re.search(r'"jitter_loss": "0\.\d*[1-9].*"augmented": "0\.[12]', output)
    succeeds("evaluate", data, "--system", "mine", tmp_path / "checkpoint_last.pt", "--beam=1")


def test_the_documented_metric_scores(tmp_path):
    (code,) = [block for block in code_blocks("architecture.md", "python") if "Metric" in block]
    (tmp_path / "my_metrics").mkdir()
    (tmp_path / "my_metrics" / "__init__.py").write_text(code)
    (tmp_path / "right").write_text("a\nb\nc\nd\n")
    (tmp_path / "mine").write_text("a\nb\nc\nx\n")
    files = ["--reference", tmp_path / "right", "--hypotheses", "mine", tmp_path / "mine"]
    with mock.patch.dict(METRICS._classes):
        table = succeeds(
            "evaluate", *files, "--user-dir", tmp_path / "my_metrics", "--metrics=exact"
        )
    assert "exact %" in table and "75.00" in table


def shown(default):
    return "" if default in (None, "") else f"`{str(default).lower()}`"


def test_the_flag_reference_matches_the_config_classes():
    expected = {
        f"`--{entry.name.replace('_', '-')}`": shown(entry.default)
        for schema in (AdvAugCriterionConfig, AugmentedTranslationConfig)
        for entry in fields(schema)
        if "range" in entry.metadata
    }
    rows = rows_of("methods.md")
    assert {row[0]: row[1] for row in rows if row[0].startswith("`--")} == expected
    page = (DOCS / "methods.md").read_text()
    assert all(re.search(f"(`|--augment ){name}[` ]", page) for name in AUGMENTATIONS.names())

    options = {row[0].strip("`"): row[1] for row in rows if len(row) == 4}
    for name in TERMS.names():
        own = {
            f"{entry.name.replace('_', '-')}={entry.default}".lower()
            for entry in fields(TERMS[name])
            if entry.default is not getattr(Term, entry.name, None)
        }
        assert set(re.findall(r"`(\S+=\S+)`", options[name])) == own


def test_the_method_page_names_functions_that_exist():
    cells = [re.findall(r"`(.+?)`", row[1]) for row in rows_of("papers.md")[1:]]
    for path, *names in cells:
        module = importlib.import_module(f"fairseq_advaug.{path[:-3].replace('/', '.')}")
        assert names and all(hasattr(module, name) for name in names)
    assert len(cells) > 9


@pytest.mark.parametrize(
    "page", [*sorted(ROOT.glob("*.md")), *sorted(DOCS.glob("*.md"))], ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
