"""A checkpoint from someone else runs no code, and one for someone else tells nothing of us."""

import argparse
import re
import shutil
from pathlib import Path

import fairseq
import numpy as np
import pytest
import torch
from fairseq import checkpoint_utils
from harness import refusal, succeeds

from fairseq_advaug.checkpoints import read_checkpoint, stock_checkpoint
from fairseq_advaug.checkpoints.stock import without_paths
from fairseq_advaug.common.evaluated import EVALUATED, HoldsCode, refuse_code_in_flag
from fairseq_advaug.errors import UsageError

CODE = "open('canary','w').close() or [50]"


@pytest.fixture(autouse=True)
def no_canary(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    assert not Path("canary").exists()


@pytest.fixture(scope="module")
def exported(trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("strangers") / "bundle"
    succeeds("export", trained, "--format=bundle", "--output", folder)
    return folder


def changed_bundle(exported, **sections):
    state = torch.load(shutil.copytree(exported, Path("bundle")) / "model.pt")
    for name, settings in sections.items():
        state["cfg"][name] = {**(state["cfg"][name] or {}), **settings}
    torch.save(state, "bundle/model.pt")
    Path("line").write_text("kano\n")


def test_no_command_runs_a_bundles_setting(exported):
    changed_bundle(exported, model={"adaptive_softmax_cutoff": CODE})
    for words in ("translate bundle --input line", "export bundle/model.pt --output new.pt"):
        assert "model.pt holds code in its setting adaptive_softmax_cutoff" in refusal(
            *words.split()
        )
    with pytest.raises(HoldsCode):
        checkpoint_utils.load_model_ensemble(["bundle/model.pt"], {"data": "bundle"})


@pytest.mark.parametrize(
    "settings",
    [
        {"encoder": {"xformers_att_config": CODE}},
        {"adaptive_softmax_cutoff": "${model.other}", "other": CODE},
        {"adaptive_softmax_cutoff": CODE.encode()},
        {"left_pad_source": np.frombuffer(CODE.encode(), np.uint8)},
        {"decoder": "${oc.create:{}}"},
    ],
    ids=["nested", "by reference", "bytes", "array", "resolver"],
)
@pytest.mark.parametrize("place", ["cfg", "args"])
def test_code_is_found_however_it_is_stored(tmp_path, settings, place):
    stored = argparse.Namespace(**settings)
    torch.save({place: {"model": stored} if place == "cfg" else stored}, "x.pt")
    for read in (read_checkpoint, checkpoint_utils.load_checkpoint_to_cpu):
        with pytest.raises(UsageError):
            read(tmp_path / "x.pt")


def test_no_stored_path_is_opened_or_imported(exported):
    Path("theirs").mkdir()
    Path("theirs/__init__.py").write_text(CODE)
    changed_bundle(
        exported,
        common={"user_dir": "theirs"},
        model={"encoder_embed_path": "gone", "user_dir": "theirs"},
        generation={"replace_unk": "gone"},
        bpe={"_name": "sentencepiece", "sentencepiece_model": "gone"},
    )
    assert succeeds("translate", "bundle", "--input", "line", "--beam=1").strip()


@pytest.mark.parametrize(
    ("flag", "value", "is_code"),
    [
        ("--adam-betas", "(0.9, 0.98)", False),
        ("encoder-layers", "[(512, 3)] * 9 + [(1024, 3)] * 4", False),
        ("--langtoks", "{'main': ('src', None)}", False),
        ("--save-dir", "runs/copy(1)", False),
        ("--adam-betas", CODE, True),
        ("--adam-betas", repr(CODE), True),
        ("adam_betas", "${common.wandb_project}", True),
        ("--left-pad-source", "[0 for x in ()]", True),
        ("--wandb-project", "${oc.env:HOME}", True),
        ("--post-save-script", "touch canary", True),
    ],
)
def test_a_flag_takes_plain_values_alone(flag, value, is_code):
    if is_code:
        with pytest.raises(UsageError, match="would run as code"):
            refuse_code_in_flag(flag, [value])
    else:
        assert refuse_code_in_flag(flag, [value]) is None


def test_the_list_has_every_setting_that_the_installed_fairseq_evaluates():
    call = r"(?<![\w.])(?:\w+\.)?eval_(?:str_list|str_dict|bool)|(?<![\w.])eval"
    direct = re.compile(rf"(?:{call})\(\s*(?:self\.)?(?:args|cfg)\.(?:\w+\.)?(\w+)")
    as_a_type = re.compile(r'"--([\w-]+)",(?:(?!add_argument).)*?type=[^\n]*eval_', re.DOTALL)
    found = set()
    for path in Path(fairseq.__file__).parent.rglob("*.py"):
        if "eval" in (source := path.read_text("utf-8")) and "examples" not in path.parts:
            found |= {*direct.findall(source), *as_a_type.findall(source)}
    assert len(found) > 25 and {name.replace("-", "_") for name in found} <= EVALUATED


def test_a_checkpoint_without_paths_keeps_all_else(trained, data):
    state = read_checkpoint(trained)
    state["cfg"].common.wandb_project = "alice"
    state["cfg"].distributed_training.distributed_init_method = "tcp://alice:1"
    stock = stock_checkpoint(state, state["model"])
    assert str(data.parent) in repr(stock["cfg"])
    torch.save(without_paths(stock), "x.pt")
    assert not re.search(rb"alice|" + re.escape(bytes(data.parent)), Path("x.pt").read_bytes())
    (model,), cfg = checkpoint_utils.load_model_ensemble(["x.pt"], {"data": str(data)})
    assert cfg.model.encoder_embed_dim == model.encoder.embed_tokens.embedding_dim == 32
