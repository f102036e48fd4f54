"""A model leaves the plugin behind."""

import pickle
import re
import shlex
import subprocess
import sys

import pytest
import torch
from harness import ADVAUG, assert_close, augment, cli, generate, load, refusal, succeeds, train


@pytest.fixture(scope="module")
def checkpoint(data, lms, trained, tmp_path_factory):
    """Made by all three components."""
    folder = tmp_path_factory.mktemp("model")
    flags = [*ADVAUG, *augment("sca", lms), "--arch=advaug_transformer_tiny", "--lr=1e-4"]
    train(data, folder, *flags, "--finetune-from-model", trained, "--store-ema", "--ema-decay=0.5")
    return folder / "checkpoint_last.pt"


@pytest.fixture(scope="module")
def translations(data, checkpoint):
    hypotheses = generate(data, checkpoint).hypotheses
    assert len(set(hypotheses)) > 15
    return hypotheses


def test_stock_fairseq_alone_gives_the_same_translations(data, checkpoint, translations, tmp_path):
    said = cli("export", checkpoint, "--output", tmp_path / "model.pt").stderr
    advice = shlex.split(re.search("fairseq-generate (.*)", said)[1])
    program = """
import sys, torch
from fairseq_cli import generate
torch.load(sys.argv[1] + "/model.pt", weights_only=True)
from fairseq.models.transformer import TransformerModel
hub = TransformerModel.from_pretrained(sys.argv[1], "model.pt", sys.argv[2])
for line in sys.stdin:
    print("translation:", hub.translate(line.strip(), beam=1, max_len_b=20))
sys.argv[1:] = [*sys.argv[3:], "--cpu", "--beam=1", "--max-len-b=20", "--num-workers=0"]
generate.cli_main()
assert "fairseq_advaug" not in sys.modules
"""
    source = succeeds("encode", data, "--input", data / "test.raw.src")
    command = [sys.executable, "-c", program, tmp_path, data, *advice]
    result = subprocess.run(command, input=source, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    lines = [line for line in result.stdout.splitlines() if line.startswith("translation: ")]
    assert lines == [f"translation: {each}" for each in translations]
    assert result.stdout.count("\nH-") == len(translations) == 21


def test_an_export_has_no_trace_of_the_plugin_and_fine_tunes(data, checkpoint, tmp_path):
    succeeds("export", checkpoint, "--output", tmp_path / "model.pt")
    state = load(tmp_path / "model.pt")
    settings = repr({**state, "model": list(state["model"])}).lower()
    assert not any(name in settings for name in ("advaug", "augment", "exp_avg", "proposals"))
    run = train(data, tmp_path / "again", *ADVAUG, "--finetune-from-model", tmp_path / "model.pt")
    assert run.updates[0]["nll_loss"] < 3


def test_ctranslate2_gives_the_same_translations(data, checkpoint, translations, tmp_path):
    ctranslate2 = pytest.importorskip("ctranslate2")
    succeeds("export", checkpoint, "--format=ctranslate2", "--output", tmp_path / "served")
    sources = succeeds("encode", data, "--input", data / "test.raw.src").splitlines()
    served = ctranslate2.Translator(str(tmp_path / "served")).translate_batch(
        [line.split() for line in sources], beam_size=1, max_decoding_length=20
    )
    assert [" ".join(result.hypotheses[0]) for result in served] == translations


def test_checkpoints_are_averaged_and_the_ema_can_be_chosen(checkpoint, trained, tmp_path):
    first, second, key = load(trained), load(checkpoint), "decoder.layers.0.fc1.weight"
    succeeds("export", trained, checkpoint, "--output", tmp_path / "mean.pt")
    mean = load(tmp_path / "mean.pt")["model"][key]
    assert_close(mean, (first["model"][key] + second["model"][key]) / 2, atol=1e-7)
    succeeds("export", checkpoint, "--ema", "--output", tmp_path / "ema.pt")
    assert load(tmp_path / "ema.pt")["model"][key].equal(second["extra_state"]["ema"][key])
    assert load(tmp_path / "ema.pt")["model"]["decoder.version"] == 3


def test_what_cannot_be_exported_is_refused(trained, lms, tmp_path):
    output = ["--output", tmp_path / "model.pt"]
    assert "another model" in refusal("export", trained, lms / "src/checkpoint_best.pt", *output)
    assert "--store-ema" in refusal("export", trained, "--ema", *output)
    assert "also an input" in refusal("export", trained, "--output", trained)
    assert "would be lost" in refusal("export", lms / "src/checkpoint_best.pt", "--output", trained)
    assert not list(tmp_path.iterdir())


class Payload:
    def __init__(self, marker):
        self.marker = marker

    def __reduce__(self):
        return open, (str(self.marker), "w")


@pytest.mark.parametrize("command", ["export", "evaluate", "preview", "noise"])
@pytest.mark.parametrize("fault", ["holds code", "is cut short"])
def test_every_command_refuses_a_bad_checkpoint(
    data, trained, tmp_path, command, fault, monkeypatch
):
    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")  # Not even this lets code run.
    bad, marker = tmp_path / "bad.pt", tmp_path / "ran"
    if fault == "holds code":
        torch.save({**load(trained), "extra": Payload(marker)}, bad, pickle_module=pickle)
    else:
        bad.write_bytes(trained.read_bytes()[:50_000])
    arguments = {
        "export": [bad, "--output", tmp_path / "model.pt"],
        "evaluate": [data, "--system", "bad", bad],
        "preview": [data, bad],
        "noise": [
            "word",
            "--rate=0.1",
            "--data",
            data,
            "--lm",
            bad,
            "--input",
            data / "test.raw.src",
        ],
    }
    assert f"{bad} {fault}" in refusal(command, *arguments[command])
    assert list(tmp_path.iterdir()) == [bad]
