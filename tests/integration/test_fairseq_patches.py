"""Each test states what must hold on every build of fairseq, whether or not it had the fault."""

import argparse
import io
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import fairseq_advaug

# isort: split
from fairseq import checkpoint_utils, options, utils
from fairseq.data import Dictionary, LanguagePairDataset, TokenBlockDataset, data_utils
from fairseq.data.indexed_dataset import MMapIndexedDataset
from fairseq.dataclass.utils import convert_namespace_to_omegaconf
from fairseq.distributed import utils as distributed_utils
from fairseq.models.transformer import TransformerModel
from fairseq.tasks.translation import TranslationConfig, TranslationTask
from omegaconf import OmegaConf

PACKAGE = Path(fairseq_advaug.__file__).parent
TINY_TRANSFORMER = ["unused-data", "--arch", "transformer"] + [
    f"--{side}-{setting}"
    for side in ("encoder", "decoder")
    for setting in ("layers=1", "embed-dim=8", "ffn-embed-dim=16", "attention-heads=2")
]


def make_task():
    dictionary = Dictionary()
    for word in range(20):
        dictionary.add_symbol(f"w{word}")
    return TranslationTask(TranslationConfig(), dictionary, dictionary)


def make_pairs(task, lengths, **settings):
    eos = task.source_dictionary.eos()
    sentences = [torch.tensor([5] * (length - 1) + [eos]) for length in lengths]
    side = (sentences, np.array(lengths), task.source_dictionary)
    return LanguagePairDataset(*side, *side, **settings)


def parse_training_flags():
    return options.parse_args_and_arch(options.get_training_parser(), TINY_TRANSFORMER)


def make_model():
    torch.manual_seed(0)
    return TransformerModel.build_model(parse_training_flags(), make_task())


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    """The kinds of value that a run with --eval-bleu saves."""
    cfg = convert_namespace_to_omegaconf(parse_training_flags())
    path = tmp_path_factory.mktemp("compat") / "checkpoint.pt"
    state = {
        "args": None,
        "cfg": OmegaConf.to_container(cfg, resolve=True, enum_to_str=True),
        "model": {"weight": torch.arange(3.0)},
        "optimizer_history": [
            {"criterion_name": "", "optimizer_name": "", "lr_scheduler_state": {}, "num_updates": 1}
        ],
        "extra_state": {
            "train_iterator": {"epoch": 1},
            "bleu_counts": np.array([4, 3, 2, 1]),
            "best": np.float64(0.5),
        },
    }
    torch.save(state, path)
    return path


def test_fairseq_reads_its_own_checkpoint(checkpoint):
    state = checkpoint_utils.load_checkpoint_to_cpu(str(checkpoint))

    assert state["cfg"].model.encoder_embed_dim == 8
    assert state["extra_state"]["bleu_counts"].tolist() == [4, 3, 2, 1]
    assert state["extra_state"]["best"] == 0.5


@pytest.mark.parametrize("module", [b"numpy.core.multiarray", b"numpy._core.multiarray"])
def test_arrays_saved_by_either_numpy_generation_load(module):
    saved = io.BytesIO()
    torch.save(np.array([1, 2]), saved, _use_new_zipfile_serialization=False)
    this_generation = np.zeros(1).__reduce__()[0].__module__.encode()

    loaded = torch.load(io.BytesIO(saved.getvalue().replace(this_generation, module)))

    assert loaded.tolist() == [1, 2]


def test_other_ranks_can_read_the_state_that_rank_0_broadcasts(checkpoint):
    state = checkpoint_utils.load_checkpoint_to_cpu(str(checkpoint))
    tensors, wire = [], io.BytesIO()
    torch.save(distributed_utils._split_tensors_from_obj(state, tensors), wire)
    wire.seek(0)

    received = distributed_utils._put_tensors_in_obj(torch.load(wire), tensors)

    assert received["cfg"].optimization.lr == state["cfg"].optimization.lr
    assert received["model"]["weight"].tolist() == [0, 1, 2]


class MakesFolderWhenLoaded:
    def __init__(self, folder):
        self.folder = str(folder)

    def __reduce__(self):
        return os.mkdir, (self.folder,)


@pytest.mark.parametrize(
    "wrap",
    [lambda code: argparse.Namespace(code=code), lambda code: np.array([code], dtype=object)],
    ids=["in a namespace", "in an array"],
)
def test_checkpoint_that_carries_code_is_refused(tmp_path, wrap):
    torch.save({"args": wrap(MakesFolderWhenLoaded(tmp_path / "ran"))}, tmp_path / "bad.pt")

    with pytest.raises(pickle.UnpicklingError):
        checkpoint_utils.load_checkpoint_to_cpu(str(tmp_path / "bad.pt"))
    assert not (tmp_path / "ran").exists()


def test_loaded_encoder_handles_padding_and_every_parameter_gets_a_gradient():
    model = make_model()
    model.load_state_dict(model.state_dict())
    pad = model.encoder.padding_idx

    states = model.eval().encoder(torch.tensor([[5, 6, 7, 2], [pad, pad, 8, 2]]))["encoder_out"][0]
    alone = model.encoder(torch.tensor([[8, 2]]))["encoder_out"][0]
    states.sum().backward()

    torch.testing.assert_close(states[2:, 1], alone[:, 0])
    assert [name for name, p in model.encoder.named_parameters() if p.grad is None] == []


def test_checkpoint_with_fused_encoder_parameters_loads():
    model = make_model()
    state = model.state_dict()
    for layer in ("in_proj", "out_proj", "fc1", "fc2"):
        for kind in ("weight", "bias"):
            state[f"encoder.layers.0.{layer}_{kind}"] = torch.zeros(1)

    assert model.load_state_dict(state, strict=True).unexpected_keys == []


@pytest.mark.parametrize("user_dir", ["fairseq_advaug", "fairseq_advaug/", "link/fairseq_advaug"])
def test_user_dir_accepts_another_name_for_the_imported_package(user_dir, tmp_path, monkeypatch):
    (tmp_path / "link").symlink_to(PACKAGE.parent)
    monkeypatch.chdir(tmp_path)

    args = options.parse_args_and_arch(
        options.get_training_parser(), [*TINY_TRANSFORMER, "--user-dir", user_dir]
    )

    assert args.user_dir == user_dir
    assert sys.modules["fairseq_advaug"] is fairseq_advaug


def test_user_dir_still_imports_other_packages(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "another_plugin").mkdir()
    (tmp_path / "another_plugin" / "__init__.py").write_text("IMPORTED = True\n")

    utils.import_user_module(argparse.Namespace(user_dir=str(tmp_path / "another_plugin")))

    assert sys.modules.pop("another_plugin").IMPORTED


def test_user_dir_refuses_a_second_copy_of_the_package(tmp_path):
    (tmp_path / "fairseq_advaug").mkdir()

    with pytest.raises(ImportError, match="not globally unique"):
        utils.import_user_module(argparse.Namespace(user_dir=str(tmp_path / "fairseq_advaug")))


def test_language_model_data_breaks_at_sentence_ends():
    sentences = [torch.tensor([5, 6, 2]), torch.tensor([7, 2])]

    blocks = TokenBlockDataset(sentences, [3, 2], None, pad=1, eos=2, break_mode="eos")

    assert [blocks[0].tolist(), blocks[1].tolist()] == [[5, 6, 2], [7, 2]]


def test_length_buckets_end_at_the_median_and_the_maximum():
    pairs = make_pairs(make_task(), [2, 3, 4, 9], num_buckets=2)

    assert pairs.src_sizes.tolist() == [3, 3, 9, 9]


def test_index_offsets_pass_2_gib(tmp_path):
    path = str(tmp_path / "train.idx")
    with MMapIndexedDataset.Index.writer(path, np.uint16) as index:
        index.write(list(np.full(4, 2**29, dtype=np.int32)))  # as merged from workers

    index = MMapIndexedDataset.Index(path)

    assert [int(index[line][0]) for line in range(4)] == [0, 2**30, 2**31, 3 * 2**30]


@pytest.mark.parametrize(
    ("sentences", "batch_sizes"), [(0, []), (3, [3]), (32, [16, 16]), (37, [16, 16, 5])]
)
def test_every_sentence_is_in_a_batch(sentences, batch_sizes):
    batches = data_utils.batch_by_size(
        iter(range(sentences)), lambda _: 1, max_sentences=16, required_batch_size_multiple=8
    )

    assert [len(batch) for batch in batches] == batch_sizes
    assert [index for batch in batches for index in batch] == list(range(sentences))


def run_epochs(epochs, **settings):
    """The batches of each epoch, asked for as fairseq-train does."""
    task = make_task()
    pairs = make_pairs(task, [3] * 32)
    batches = {}
    for epoch in epochs:
        iterator = task.get_batch_iterator(pairs, max_sentences=4, epoch=epoch, **settings)
        batches[epoch] = [batch["id"].tolist() for batch in iterator.next_epoch_itr()]
        assert iterator.epoch == epoch
    return batches


@pytest.mark.parametrize(
    "settings", [{}, {"disable_iterator_cache": True}, {"update_epoch_batch_itr": True}], ids=str
)
def test_resumed_run_gets_the_batches_of_an_unbroken_one(settings):
    unbroken = run_epochs([1, 2, 3], **settings)

    assert run_epochs([2, 3], **settings) == {2: unbroken[2], 3: unbroken[3]}
    assert unbroken[2] != unbroken[3]


def run_python(code):
    """Logging and warning filters are set at import, so they need a process of their own."""
    inherited = {name: value for name, value in os.environ.items() if name != "LOGLEVEL"}
    return subprocess.run(
        [sys.executable, "-c", code],
        cwd=PACKAGE.parent,
        env=inherited,
        capture_output=True,
        text=True,
        check=True,
    )


def test_fairseq_command_starts_without_debug_logging_or_hydra_warnings():
    result = run_python(
        "import logging\n"
        "from fairseq_cli.generate import convert_namespace_to_omegaconf, options\n"
        "flags = ['unused-data', '--user-dir', 'fairseq_advaug']\n"
        "args = options.parse_args_and_arch(options.get_generation_parser(), flags)\n"
        "convert_namespace_to_omegaconf(args)\n"
        "print(logging.getLevelName(logging.root.level))"
    )

    assert result.stdout == "INFO\n"
    assert "Warning" not in result.stderr


def test_a_checkpoint_that_is_copied_over_another_is_never_half_there(tmp_path, monkeypatch):
    def cut_off(_, target, *__, **___):
        Path(target).write_text("ha")
        raise KeyboardInterrupt

    new, last = tmp_path / "checkpoint2.pt", tmp_path / "checkpoint_last.pt"
    new.write_text("new")
    last.write_text("old")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("shutil.copyfile", cut_off)
        checkpoint_utils.PathManager.copy(str(new), str(last), overwrite=True)
    assert last.read_text() == "old"
    assert checkpoint_utils.PathManager.copy(str(new), str(last), overwrite=True)
    assert last.read_text() == "new"
