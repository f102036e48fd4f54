"""Beam search from pieces to pieces, by fairseq or by CTranslate2."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from fairseq.data import data_utils
from fairseq.hub_utils import GeneratorHubInterface
from fairseq.sequence_generator import SequenceGenerator

from fairseq_advaug.checkpoints.loading import TrainedModel
from fairseq_advaug.errors import UsageError
from fairseq_advaug.inference.bundle import Manifest
from fairseq_advaug.inference.search import Search
from fairseq_advaug.text.pointers import Pointers, labelled
from fairseq_advaug.text.tags import Tags

Pieces = list[str]

# A translation has at most twice its source's tokens, plus 50.
_LENGTH_FACTOR, _LENGTH_MARGIN = 2, 50
_SOURCE_TOKENS_A_BATCH = {"cpu": 2048, "cuda": 16_384}
_USUAL_BEAM = 5  # A wider one gets smaller batches, in the same memory.


def best_device(cpu: bool = False) -> torch.device:
    return torch.device("cuda" if not cpu and torch.cuda.is_available() else "cpu")


def check_search(beam: int, lenpen: float) -> None:
    if beam < 1:
        raise UsageError("--beam must be 1 or more")
    if not abs(lenpen) <= 10:  # A length to that power must fit a float.
        raise UsageError("--lenpen must be from -10 to 10; the usual values are near 1")


def import_ctranslate2() -> Any:
    try:
        import ctranslate2
    except ImportError:
        raise UsageError("the ctranslate2 format needs `pip install ctranslate2`") from None
    return ctranslate2


def _batches(sources: Sequence[Pieces], most_tokens: int) -> Iterator[list[int]]:
    """Positions of sources of similar lengths. The longest is first, as an LSTM needs."""
    batch: list[int] = []
    for position in sorted(range(len(sources)), key=lambda each: len(sources[each])):
        if batch and (len(batch) + 1) * len(sources[position]) > most_tokens:
            yield batch[::-1]
            batch = []
        batch.append(position)
    if batch:
        yield batch[::-1]


class Found(NamedTuple):
    position: int  # Of its source.
    pieces: Pieces
    is_cut: bool  # Whether the length limit ended it, and not the model.


class _Finished(NamedTuple):
    pieces: Pieces  # With its tags and its end.
    log_probability: float


class Engine(ABC):
    def __init__(
        self,
        tags: Tags,
        max_positions: tuple[int, int],
        device_type: str,
        pointers: tuple[str, ...] = (),
    ) -> None:
        self.tags, self.max_positions, self._pointers = tags, max_positions, Pointers(pointers)
        self._batch_tokens = _SOURCE_TOKENS_A_BATCH[device_type]

    def remember_searches(self) -> None:  # noqa: B027
        """For a caller that will translate the same text with several length penalties."""

    @property
    def longest_source(self) -> int:
        """The most pieces that the model can read at once."""
        return self.max_positions[0] - len(self.tags.source([]))

    def search(self, sources: Sequence[Pieces], beam: int, lenpen: float) -> Iterator[Found]:
        """The best translation of each source, in the order in which they are finished."""
        pointers = self._pointers
        tagged = [self.tags.source(labelled(each, pointers.labels(each))) for each in sources]
        most_tokens = self._batch_tokens * _USUAL_BEAM // max(beam, _USUAL_BEAM)
        for batch in _batches(tagged, most_tokens):
            limit = _LENGTH_FACTOR * len(tagged[batch[0]]) + _LENGTH_MARGIN
            limit = min(limit, self.max_positions[1] - 1)
            outputs = self._search_batch([tagged[each] for each in batch], beam, lenpen, limit)
            for position, output in zip(batch, outputs, strict=True):
                pieces = self.tags.strip(output)
                spelt = pointers.spelt_out(pieces, sources[position])
                yield Found(position, spelt, len(self.tags.target(pieces)) >= limit)

    def best(self, sources: Sequence[Pieces], search: Search) -> list[Pieces]:
        return [x.pieces for x in sorted(self.search(sources, search.beam, search.lenpen or 1))]

    @abstractmethod
    def _search_batch(
        self, sources: list[Pieces], beam: int, lenpen: float, limit: int
    ) -> list[Pieces]:
        """Sources have their tags, and outputs may. An output has at most `limit` tokens."""


class FairseqEngine(Engine):
    def __init__(self, trained: TrainedModel, device: torch.device) -> None:
        trained.cfg.bpe = trained.cfg.tokenizer = trained.cfg.dataset.batch_size = None
        trained.cfg.generation.no_beamable_mm = True  # It would tie fconv to one width of beam.
        self.hub = GeneratorHubInterface(trained.cfg, trained.task, [trained.build()]).to(device)
        self.model = self.hub.models[0]
        super().__init__(trained.tags, tuple(self.hub.max_positions), device.type, trained.pointers)
        trained.cfg.dataset.max_tokens = max(self.max_positions[0], self._batch_tokens)
        self._remembered: dict[object, list[list[_Finished]]] | None = None

    def remember_searches(self) -> None:
        self._remembered = {}

    def _search_batch(
        self, sources: list[Pieces], beam: int, lenpen: float, limit: int
    ) -> list[Pieces]:
        """In fairseq the penalty has no say in the search. It only ranks what that has found."""
        memory = {} if self._remembered is None else self._remembered
        if (key := (beam, limit, *map(tuple, sources))) not in memory:
            memory[key] = self._finished(sources, beam, limit)
        return [
            max(own, key=lambda each: each.log_probability / len(each.pieces) ** lenpen).pieces
            for own in memory[key]
        ]

    @torch.inference_mode()
    def _finished(self, sources: list[Pieces], beam: int, limit: int) -> list[list[_Finished]]:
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
            [
                _Finished([target_dict[t] for t in x["tokens"].tolist()], float(x["score"]))
                for x in own
            ]
            for own in found
        ]


class CTranslate2Engine(Engine):
    def __init__(self, folder: Path, manifest: Manifest, cpu: bool) -> None:
        ctranslate2 = import_ctranslate2()
        device = "cuda" if not cpu and ctranslate2.get_cuda_device_count() else "cpu"
        try:
            self._translator = ctranslate2.Translator(str(folder), device)
        except (RuntimeError, ValueError) as error:
            remedy = "copy the bundle again" + (", or try --cpu" if device == "cuda" else "")
            raise UsageError(f"CTranslate2 cannot load {folder} ({error}); {remedy}") from None
        super().__init__(manifest.tags, manifest.max_positions, device, manifest.pointers)

    def _search_batch(
        self, sources: list[Pieces], beam: int, lenpen: float, limit: int
    ) -> list[Pieces]:
        if self.tags == Tags():  # CTranslate2 adds these itself.
            sources, prefixes = [pieces[:-1] for pieces in sources], None
        else:
            prefixes = [[self.tags.decoder_start, *self.tags.before_target]] * len(sources)
        results = self._translator.translate_batch(
            sources,
            prefixes,
            beam_size=beam,
            length_penalty=lenpen,
            end_token=self.tags.after_target[-1],
            suppress_sequences=[["<blank>"]],  # Its name for <pad>, which fairseq never picks.
            max_input_length=0,  # Otherwise it cuts a long source in silence.
            max_decoding_length=limit,
        )
        return [result.hypotheses[0] for result in results]
