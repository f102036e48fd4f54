"""From raw text to a bundle, each headline method must really learn to translate."""

from experiments import command, read_json

from fairseq_advaug.text.toy_language import write_corpus

BLEU_FLOOR = 30
SHAPE = ["embed-dim=48", "ffn-embed-dim=96", "attention-heads=2"]


def test_the_synthetic_language_is_learned(tmp_path):
    write_corpus(tmp_path, train=1000, valid=40, test=60)
    splits = [f"--{split}pref={tmp_path / split}" for split in ("train", "valid", "test")]
    options = [*splits, "-s", "src", "-t", "tgt", "--out", tmp_path / "out", "--pieces", 500]
    options += ["--shared-settings", "none", "--noise", "none", "--lenpen", 1]
    methods = "advaug@lm-embed-dim=16@lm-ffn-embed-dim=16,recommended@average=2"
    flags = [f"--{side}-{setting}" for side in ("encoder", "decoder") for setting in SHAPE]
    flags += ["--max-tokens=384", "--lr=0.01", "--dropout=0"]
    command("compare", *options, "--method", methods, "--epochs", 5, "--beam", 1, flags=flags)
    for run in read_json(tmp_path / "out" / "report-test" / "results.json")["runs"]:
        assert run["scores"]["clean"]["bleu"] > BLEU_FLOOR, run["system"]
