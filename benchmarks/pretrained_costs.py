"""What a step costs on models of the shapes of real pretrained ones, with random weights.

`step` sets a plain step of fairseq-train against transformers' own on the same batches. `memory`
gives AdvAug's peak memory with and without trimming and LoRA. Each measurement is a process of
its own, on a CPU in fp32, and times are CPU time. The text is synthetic.
"""

import argparse
import itertools
import random
import resource
import statistics
import string
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import torch
import transformers
from fairseq.trainer import Trainer
from forked import fairseq_train, in_fresh_process
from speed import spread

from fairseq_advaug.cli import main as fairseq_advaug
from fairseq_advaug.common.stock_training import PLUGIN
from fairseq_advaug.pretrained.description import Description
from fairseq_advaug.pretrained.hub import quietly


def _layers(count: int, width: int, inner: int, heads: int) -> dict[str, Any]:
    sizes = {"layers": count, "ffn_dim": inner, "attention_heads": heads, "layerdrop": 0.0}
    sides = {f"{side}_{k}": v for side in ("encoder", "decoder") for k, v in sizes.items()}
    return sides | {"d_model": width, "scale_embedding": True}


_IDS = {"pad_token_id": 1, "eos_token_id": 2, "decoder_start_token_id": 2}
SHAPES = {
    "toy": ("m2m_100", {"vocab_size": 500, **_layers(1, 16, 16, 2)}),
    "t5-small": ("t5", {"vocab_size": 32_128}),
    "opus-mt": ("marian", {"vocab_size": 58_101, **_layers(6, 512, 2048, 8)}),
    "nllb-600m": ("m2m_100", {"vocab_size": 256_206, **_layers(12, 1024, 4096, 16)}),
}
LORA = ["--advaug-lora-rank", "16"]
Batch = list[list[list[int]]]  # Sources and targets, in the dictionary's indices.


class Cost(NamedTuple):
    seconds: float  # Of one step.
    peak_bytes: int  # Of the whole process, from loading on.


def cost_of(seconds: list[float]) -> Cost:
    """The first step, which also makes the optimiser's state, is not timed."""
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
    return Cost(statistics.mean(seconds[1:]), peak)


def write_inputs(shape: str, args: argparse.Namespace, scratch: Path) -> None:
    """The model, and its prepared folders `whole` and `trimmed`. Each word is one piece."""
    kind, settings = SHAPES[shape]
    spellings = map("".join, itertools.product(string.ascii_lowercase, repeat=4))
    words = list(itertools.islice(spellings, settings["vocab_size"] - 100))
    pieces = ["<unk>", "<s>", "</s>", "▁", *string.ascii_lowercase, *(f"▁{w}" for w in words)]
    config = transformers.AutoConfig.for_model(kind, **settings, **_IDS)
    with quietly():
        tokenizer = transformers.MBart50Tokenizer(vocab=[(piece, -1.0) for piece in pieces])
        tokenizer.save_pretrained(scratch / "model")
        transformers.AutoModelForSeq2SeqLM.from_config(config).save_pretrained(scratch / "model")
    rng = random.Random(1)
    used = rng.sample(words, min(args.words, len(words)))
    with (scratch / "text.tsv").open("w") as text:
        for _ in range(args.words // 2):
            length = rng.randint(12, 36)
            sides = (rng.choices(used, k=length + rng.randint(-3, 3)) for _ in range(2))
            print(*map(" ".join, sides), sep="\t", file=text)
    for name, flags in {"whole": [], "trimmed": ["--trim-vocabulary"]}.items():
        flags += [f"--pretrained={scratch / 'model'}", f"--trainpref={scratch / 'text.tsv'}"]
        status = fairseq_advaug(["prepare", "-sen", "-tde", *flags, f"--destdir={scratch / name}"])
        assert status == 0


def ours(data: Path, args: argparse.Namespace, flags: list[str]) -> tuple[Cost, list[Batch]]:
    stock_step, seconds, batches = Trainer.train_step, [], []

    def timed_step(trainer: Trainer, samples: list[Any]) -> Any:
        sides = samples[0]["net_input"]["src_tokens"], samples[0]["target"]
        batches.append([[row[row != 1].tolist() for row in side] for side in sides])
        start = time.process_time()
        log = stock_step(trainer, samples)
        seconds.append(time.process_time() - start)
        return log

    Trainer.train_step = timed_step
    usual = (
        "--arch advaug_pretrained --criterion advaug --optimizer adam --lr 1e-5 --cpu "
        "--weight-decay 0.01 --no-save --disable-validation --valid-subset train --num-workers 0 "
        f"--max-tokens {args.max_tokens} --max-update {args.updates + 1} --log-format none"
    )
    places = [str(data), "--user-dir", str(PLUGIN), "--save-dir", str(data / "unused")]
    fairseq_train([*places, *usual.split(), *flags])
    return cost_of(seconds), batches


def theirs(data: Path, batches: list[Batch]) -> Cost:
    """With the fused AdamW, which transformers' Trainer takes by default."""
    description, seconds = Description.load(data), []
    with quietly():
        model = transformers.AutoModelForSeq2SeqLM.from_pretrained(description.name).train()
    optimizer = torch.optim.AdamW(model.parameters(), 1e-5, fused=True)
    frame, ids, pad = description.frame, description.ids, model.config.pad_token_id

    def padded(rows: list[list[int]], before: list[int], filler: int) -> torch.Tensor:
        own = [torch.tensor([*before, *(ids[each] for each in row)]) for row in rows]
        return torch.nn.utils.rnn.pad_sequence(own, True, filler)

    for sources, targets in batches:
        tokens = padded(sources, frame.before_source, pad)
        labels = padded(targets, frame.decoder_start[1:], -100)
        start = time.process_time()
        model(input_ids=tokens, attention_mask=tokens != pad, labels=labels).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        seconds.append(time.process_time() - start)
    return cost_of(seconds)


def step(shape: str, args: argparse.Namespace, scratch: Path) -> None:
    pairs = []
    for _ in range(args.rounds):
        own, batches = in_fresh_process(ours, scratch / "whole", args, ["--advaug-terms=clean"])
        pairs.append((own, in_fresh_process(theirs, scratch / "whole", batches)))
    ratios = [spread([own[i] / other[i] for own, other in pairs]) for i in (0, 1)]
    seconds, peak = (statistics.median(other[i] for _, other in pairs) for i in (0, 1))
    print(
        f"| {shape} | {seconds:.1f} s, {peak / 2**30:.2f} GiB | {' | '.join(ratios)} |", flush=True
    )


def memory(shape: str, args: argparse.Namespace, scratch: Path) -> None:
    for name, flags in itertools.product(("whole", "trimmed"), ([], LORA)):
        cost, _ = in_fresh_process(ours, scratch / name, args, flags)
        pieces = len(Description.load(scratch / name).ids)
        cells = [shape, f"{pieces:,}", "LoRA" if flags else "all weights"]
        cells += [f"{cost.peak_bytes / 2**30:.1f} GiB", f"{cost.seconds:.0f} s"]
        print(f"| {' | '.join(cells)} |", flush=True)


TABLES = {
    "step": (step, ["t5-small", "opus-mt"], "Shape | transformers | Our time | Our peak memory"),
    "memory": (memory, ["nllb-600m"], "Shape | Pieces | Trains | Peak memory | Time of a step"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("table", choices=TABLES)
    add("--shapes", nargs="+", choices=SHAPES)
    add("--max-tokens", type=int, default=1024, help="of a batch")
    add("--words", type=int, default=10_000, help="that the corpus uses")
    add("--updates", type=int, default=3, help="that are timed")
    add("--rounds", type=int, default=3, help="of the table `step`")
    args = parser.parse_args()
    if min(args.updates, args.rounds) < 1 or min(args.words, args.max_tokens) < 64:
        parser.error("--updates and --rounds must be above 0, --words and --max-tokens above 63")
    measure, shapes, titles = TABLES[args.table]
    versions = f"torch {torch.__version__}; transformers {transformers.__version__}"
    print(f"cpu, {torch.get_num_threads()} threads; {versions}; {args.max_tokens} tokens a batch\n")
    print(f"| {titles} |\n{'|---' * (titles.count('|') + 1)}|", flush=True)
    for shape in args.shapes or shapes:
        with tempfile.TemporaryDirectory() as scratch:
            in_fresh_process(write_inputs, shape, args, Path(scratch))
            measure(shape, args, Path(scratch))


if __name__ == "__main__":
    main()
