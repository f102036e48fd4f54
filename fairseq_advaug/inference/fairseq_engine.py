"""Beam search by fairseq."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import torch
from fairseq.data import data_utils
from fairseq.hub_utils import GeneratorHubInterface
from fairseq.sequence_generator import SequenceGenerator

from fairseq_advaug.checkpoints import read_checkpoint
from fairseq_advaug.checkpoints.loading import TrainedModel
from fairseq_advaug.corpus.binary import BinaryFolder
from fairseq_advaug.inference.engine import CPU_MEMORY, Capacity, Engine, Hypothesis, Pieces

_Finished = list[tuple[Pieces, float]]  # Outputs with their tags, and their log-probabilities.


def best_device(cpu: bool = False) -> torch.device:
    return torch.device("cuda" if not cpu and torch.cuda.is_available() else "cpu")


class FairseqEngine(Engine):
    def __init__(self, trained: TrainedModel, device: torch.device) -> None:
        trained.cfg.bpe = trained.cfg.tokenizer = trained.cfg.dataset.batch_size = None
        trained.cfg.generation.no_beamable_mm = True  # It would tie fconv to one width of beam.
        self.hub = GeneratorHubInterface(trained.cfg, trained.task, [trained.build()]).to(device)
        self.model = self.hub.models[0]
        memory = torch.cuda.mem_get_info(device)[0] // 2 if device.type == "cuda" else CPU_MEMORY
        capacity = Capacity(device.type, memory, len(self.hub.tgt_dict), self._state_width())
        super().__init__(trained.tags, tuple(self.hub.max_positions), trained.pointers, capacity)
        self._remembered: dict[object, _Finished] | None = None

    @classmethod
    def of_checkpoint(cls, path: Path, corpus: BinaryFolder, cpu: bool) -> "FairseqEngine":
        return cls(TrainedModel(read_checkpoint(path), str(path), corpus), best_device(cpu))

    def _state_width(self) -> int:
        """Each layer has keys twice: of the source, and of the output. Values are as wide."""
        modules = self.model.decoder.named_modules()
        return sum(each.out_features for name, each in modules if name.endswith((".k_proj", ".k")))

    @contextlib.contextmanager
    def remembering(self) -> Iterator[None]:
        self._remembered = {}
        try:
            yield
        finally:
            self._remembered = None

    def _search_batch(
        self, sources: list[Pieces], beam: int, lenpen: float, limit: int
    ) -> list[list[Hypothesis]]:
        """In fairseq the penalty has no say in the search. It only ranks what that has found."""
        memory = {} if self._remembered is None else self._remembered
        keys = [(beam, limit, *source) for source in sources]
        if new := {key: x for key, x in zip(keys, sources, strict=True) if key not in memory}:
            memory.update(zip(new, self._finished([*new.values()], beam, limit), strict=True))
        return [
            sorted(
                (
                    Hypothesis(pieces, total / len(pieces) ** lenpen)
                    for pieces, total in memory[key]
                ),
                key=lambda each: -each.score,
            )
            for key in keys
        ]

    @torch.inference_mode()
    def _finished(self, sources: list[Pieces], beam: int, limit: int) -> list[_Finished]:
        source_dict, target_dict, device = self.hub.src_dict, self.hub.tgt_dict, self.hub.device
        rows = [torch.tensor([source_dict.index(piece) for piece in each]) for each in sources]
        tokens = data_utils.collate_tokens(rows, source_dict.pad(), left_pad=True)  # [B, S]
        lengths = torch.tensor([len(row) for row in rows])  # [B]
        prefix = torch.tensor([target_dict.index(tag) for tag in self.tags.before_target])
        generator = SequenceGenerator(
            [self.model],
            target_dict,
            beam_size=beam,
            max_len_b=limit,
            normalize_scores=False,
            eos=target_dict.index(self.tags.after_target[-1]),
        )
        if hasattr(self.model, "set_beam_size"):  # fairseq leaves an earlier beam set if this is 1.
            self.model.set_beam_size(generator.beam_size)
        found = generator.generate(
            [self.model],
            {"net_input": {"src_tokens": tokens.to(device), "src_lengths": lengths.to(device)}},
            prefix_tokens=prefix.repeat(len(rows), 1).to(device) if len(prefix) else None,
            bos_token=target_dict.index(self.tags.decoder_start),
        )
        return [
            [([target_dict[t] for t in x["tokens"].tolist()], float(x["score"])) for x in own]
            for own in found
        ]
