"""What spares the host work in an update gives just what fairseq's own code gives."""

import contextlib
import pickle
import random
import shutil
from unittest import mock

import pytest
import torch
from fairseq.data import Dictionary, LanguagePairDataset
from harness import ADVAUG, STOCK, Trainee, as_on_a_gpu, augment, fp16_on_a_cpu, load, train

from fairseq_advaug.fairseq_patches.gathered_pairs import GatheredPairs
from fairseq_advaug.fairseq_patches.update_time import STOCK_METHODS


def assert_equal(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


@pytest.fixture(scope="module")
def two_parts(data, tmp_path_factory):
    folder = shutil.copytree(data, tmp_path_factory.mktemp("parts") / "data")
    for path in folder.glob("valid.src-tgt.*"):
        shutil.copy(path, folder / path.name.replace("valid", "train1"))
    return folder


def epoch(task):
    batches = task.get_batch_iterator(task.dataset("train"), max_tokens=256, num_shards=7, epoch=1)
    return list(batches.next_epoch_itr())


@pytest.mark.parametrize(
    ("flags", "gathers"),
    [
        ([], True),
        (["--left-pad-target", "--required-seq-len-multiple=8"], True),
        (["--upsample-primary=3"], True),
        (["--truncate-source"], False),
    ],
)
def test_gathered_batches_are_stocks(two_parts, flags, gathers):
    stock, ours = (Trainee(two_parts, *STOCK, *flags, *more) for more in ([], augment("none")))
    assert isinstance(ours.pairs, GatheredPairs) == gathers
    expected = epoch(stock.task)
    with (
        mock.patch.object(LanguagePairDataset, "collater") if gathers else contextlib.nullcontext()
    ):
        assert_equal(epoch(ours.task), expected)
    if gathers:
        pairs, rng = pickle.loads(pickle.dumps(ours.pairs)), random.Random(0)
        for count in (0, 1, 2, 40, 300):
            stock.pairs.left_pad_source = pairs.left_pad_source = count != 40
            ids = rng.sample(range(len(pairs)), count)
            assert_equal(pairs.collater(pairs.__getitems__(ids)), stock.batch(ids))


def test_an_fp16_run_is_the_same_with_fairseqs_own_methods(data, tmp_path):
    flags = [*ADVAUG, "--fp16", "--fp16-init-scale=1", "--update-freq=2", "--max-tokens=64"]
    with fp16_on_a_cpu(), as_on_a_gpu():
        ours = train(data, tmp_path / "ours", *flags, "--disable-validation")
        with contextlib.ExitStack() as stack:
            for (owner, name), method in STOCK_METHODS.items():
                stack.enter_context(mock.patch.object(owner, name, method))
            stock = train(data, tmp_path / "stock", *flags, "--disable-validation")
    for key in ("loss", "adv_loss", "gnorm", "src_replaced"):
        assert ours.column(key) == stock.column(key)
    assert_equal(*(load(tmp_path / x / "checkpoint_last.pt")["model"] for x in ("ours", "stock")))


def test_train_reaches_a_part_that_was_switched_off(data):
    model = Trainee(data, *STOCK).model
    model.decoder.layers[1].fc1.eval()
    assert all(each.training for each in model.train().modules())
    assert not any(each.training for each in model.eval().modules())


def test_tokens_become_the_same_text_without_a_read_for_each():
    dictionary = Dictionary()
    rows = [dictionary.encode_line(line) for line in ("ọmọ@@ dé дом", "дом дом 家")]
    rows[1][0] = dictionary.unk()
    with mock.patch.object(torch.Tensor, "item", side_effect=AssertionError("it waits")):
        text = dictionary.string(torch.stack(rows), "@@ ", escape_unk=True)
    assert text == "ọmọdé дом\n<<unk>> дом 家"
    assert dictionary.string(rows[0].tolist(), include_eos=True) == "ọmọ@@ dé дом </s>"
