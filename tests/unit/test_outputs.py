"""A command replaces only what it wrote and nobody has changed; versioned JSON."""

import bz2
import gzip
import lzma
import os
import shutil
from pathlib import Path

import pytest

from fairseq_advaug.common.outputs import LEDGER_NAME, OutputFile, OutputFolder
from fairseq_advaug.common.versioned import Format
from fairseq_advaug.errors import UsageError


def visible(folder):
    files = (path for path in folder.rglob("[!.]*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_text() for path in files}


@pytest.mark.parametrize("name", ["out.de", "ìtumọ̀ (1)*.txt", "two\nlines"])
def test_a_named_file_is_replaced_only_by_its_writer_and_keeps_its_mode(tmp_path, name):
    path = tmp_path / name
    path.touch(0o600)
    for content in (b"first", b"second"):
        OutputFile(path, "translate").write(content)
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"second", 0o600)
    with pytest.raises(UsageError, match="noise did not write it"):
        OutputFile(path, "noise")
    output = OutputFile(path, "translate")
    path.write_bytes(b"edited")
    with pytest.raises(UsageError, match="changed since"):
        output.write(b"third")
    assert path.read_bytes() == b"edited"


def test_the_stored_sample_is_known_as_ours(tmp_path):
    sample = shutil.copytree(Path(__file__).parents[1] / "fixtures/ledger-v1", tmp_path / "copy")
    OutputFile(sample / "out.txt", "translate").write(b"new")
    assert visible(sample) == {"out.txt": "new"}


def test_another_users_ledger_is_no_obstacle(tmp_path, monkeypatch):
    def open_as_a_stranger(path, *arguments, stock=Path.open, **keywords):
        if path.name == LEDGER_NAME:  # Real permissions would not stop root.
            raise PermissionError
        return stock(path, *arguments, **keywords)

    monkeypatch.setattr(Path, "open", open_as_a_stranger)
    for content in (b"first", b"second"):
        OutputFile(tmp_path / "out", "translate").write(content)
    assert visible(tmp_path) == {"out": "second"}


@pytest.mark.parametrize("link", [os.symlink, os.link, None])
def test_no_output_is_an_input(tmp_path, link):
    OutputFile(path := tmp_path / "x", "translate").write(b"text")
    with path.open() as redirected:
        source = tmp_path / "link" if link else Path(f"/dev/fd/{redirected.fileno()}")
        if link:
            link(path, source)
        with pytest.raises(UsageError, match="also an input"):
            OutputFile(path, "translate", [source])


def test_a_redirected_stream_is_appended_to(tmp_path):
    (path := tmp_path / "all.txt").write_text("earlier\n")
    with path.open("a") as redirected:
        OutputFile(Path(f"/dev/fd/{redirected.fileno()}"), "translate").write(b"later\n")
    assert path.read_text() == "earlier\nlater\n"


@pytest.mark.parametrize("suffix, library", [("gz", gzip), ("xz", lzma), ("bz2", bz2)])
def test_a_name_asks_for_compression(tmp_path, suffix, library):
    OutputFile(path := tmp_path / f"o.{suffix}", "translate").write(b"text\n")
    assert library.decompress(path.read_bytes()) == b"text\n"


def report_folder(path):
    return OutputFolder(path, "report", ["results.json", "t/[0-9]*"], record_name="results.json")


def fill(folder, files):
    with folder.update() as new:
        (new / "t").mkdir()
        for name, text in files.items():
            (new / name).write_text(text)


def test_a_folder_loses_only_its_writers_unchanged_files(tmp_path):
    folder = report_folder(tmp_path)
    fill(folder, {"results.json": "a", "t/1": "a", "t/2": "a"})
    (tmp_path / "t/postedits").write_text("mine")
    folder.check()
    fill(folder, {"results.json": "b", "t/1": "b"})
    assert visible(tmp_path) == {"results.json": "b", "t/1": "b", "t/postedits": "mine"}
    (tmp_path / "t/1").write_text("mine")
    for act in (folder.check, folder.remove, lambda: fill(folder, {"results.json": "", "t/1": ""})):
        with pytest.raises(UsageError, match="t/1 would be lost"):
            act()
    assert visible(tmp_path) == {"results.json": "b", "t/1": "mine", "t/postedits": "mine"}


def test_files_from_before_the_ledgers_are_set_aside(tmp_path):
    Format(1).save(tmp_path / "results.json", {})
    (tmp_path / "t").mkdir()
    (tmp_path / "t/1").write_text("perhaps edited")
    before, folder = visible(tmp_path), report_folder(tmp_path)
    folder.check()
    fill(folder, {"results.json": "new"})
    (aside,) = tmp_path.glob("before-upgrade-*")
    assert visible(aside) == before
    assert (tmp_path / "results.json").read_text() == "new"


def test_a_claimed_folder_can_be_removed(tmp_path):
    (path := tmp_path / "data").mkdir()
    (path / "dict.txt").write_text("ours")
    (folder := OutputFolder(path, "compare", ["*"])).claim()
    folder.remove()
    assert not path.exists()


def test_versioned_json_opens_earlier_versions_and_names_the_fault_of_others(tmp_path):
    path, content = tmp_path / "x.json", {"path": "ọ̀\udcff"}
    Format(2).save(path, content)
    assert Format(3).read(path, lambda *both: both) == (content, 2)
    with pytest.raises(UsageError, match="later release"):
        Format(1).load(path)
    for damaged in ("", "[]", "{}", '{"format_version": 1}'):
        path.write_text(damaged)
        with pytest.raises(UsageError, match="damaged; do it again"):
            Format(1, "do it again").read(path, lambda stored, _: stored["path"])
