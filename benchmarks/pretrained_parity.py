"""Counts the greedy translations of an untouched T5 model that equal those of transformers.

The model goes through prepare, one update at a learning rate of 0, and both exports.
"""

import argparse
import tempfile
from pathlib import Path

import transformers
from forked import fairseq_train

import fairseq_advaug
from fairseq_advaug.cli import main as command
from fairseq_advaug.common.lines import read_lines, write_lines
from fairseq_advaug.common.stock_training import PLUGIN
from fairseq_advaug.pretrained.hub import quietly


def by_transformers(name: str, lines: list[str]) -> list[str]:
    with quietly():
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        model = transformers.AutoModelForSeq2SeqLM.from_pretrained(name)
    inputs = tokenizer(lines, return_tensors="pt", padding=True)
    outputs = model.generate(**inputs, num_beams=1, max_new_tokens=100)
    return tokenizer.batch_decode(outputs, skip_special_tokens=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path, help="English sentences, one on each line")
    parser.add_argument("--model", default="google-t5/t5-small")
    parser.add_argument("--prefix", default="translate English to German: ")
    parser.add_argument("--lines", type=int, default=100)
    args = parser.parse_args()
    lines = list(read_lines(args.text))[: args.lines]
    with tempfile.TemporaryDirectory() as scratch:
        for lang in ("en", "de"):
            write_lines(Path(scratch, f"text.{lang}"), lines[:2])
        model = ["--pretrained", args.model, "--source-prefix", args.prefix]
        text = ["-sen", "-tde", f"--trainpref={scratch}/text", f"--validpref={scratch}/text"]
        assert command(["prepare", *text, "--keep-split", *model, f"--destdir={scratch}/data"]) == 0
        flags = "--arch advaug_pretrained --lr 0 --optimizer sgd --max-update 1 --batch-size 2"
        places = [f"{scratch}/data", "--user-dir", str(PLUGIN), "--save-dir", scratch]
        fairseq_train([*places, *flags.split(), "--no-epoch-checkpoints", "--num-workers=0"])
        for kind in ("bundle", "transformers"):
            export = [f"{scratch}/checkpoint_last.pt", f"--output={scratch}/{kind}"]
            assert command(["export", *export, f"--format={kind}"]) == 0

        prefixed = [args.prefix + line for line in lines]
        expected = by_transformers(args.model, prefixed)
        translator = fairseq_advaug.load(f"{scratch}/bundle")
        for way, found in {
            "translate": translator.translate(lines, beam=1, whole_lines=True),
            "export --format transformers": by_transformers(f"{scratch}/transformers", prefixed),
        }.items():
            others = [pair for pair in zip(found, expected, strict=True) if pair[0] != pair[1]]
            print(f"{way}: {len(lines) - len(others)} of {len(lines)} are equal", *others, sep="\n")


if __name__ == "__main__":
    main()
