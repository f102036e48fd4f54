"""Beam search by CTranslate2."""

from pathlib import Path
from typing import Any

from fairseq_advaug.errors import UsageError
from fairseq_advaug.inference.bundle import Manifest
from fairseq_advaug.inference.engine import CPU_MEMORY, Capacity, Engine, Hypothesis, Pieces
from fairseq_advaug.text.tags import Tags

_GPU_MEMORY = 4 * 2**30  # CTranslate2 does not tell how much is free.


def import_ctranslate2() -> Any:
    try:
        import ctranslate2
    except ImportError:
        raise UsageError("the ctranslate2 format needs `pip install ctranslate2`") from None
    return ctranslate2


class CTranslate2Engine(Engine):
    def __init__(self, folder: Path, manifest: Manifest, vocabulary: int, cpu: bool) -> None:
        ctranslate2 = import_ctranslate2()
        device = "cuda" if not cpu and ctranslate2.get_cuda_device_count() else "cpu"
        try:
            self._translator = ctranslate2.Translator(str(folder), device)
        except (RuntimeError, ValueError) as error:
            remedy = "copy the bundle again" + (", or try --cpu" if device == "cuda" else "")
            raise UsageError(f"CTranslate2 cannot load {folder} ({error}); {remedy}") from None
        capacity = Capacity(device, _GPU_MEMORY if device == "cuda" else CPU_MEMORY, vocabulary)
        super().__init__(manifest.tags, manifest.max_positions, manifest.pointers, capacity)

    def _search_batch(
        self, sources: list[Pieces], beam: int, lenpen: float, limit: int
    ) -> list[list[Hypothesis]]:
        if self.tags == Tags():  # CTranslate2 adds these itself.
            sources, prefixes = [pieces[:-1] for pieces in sources], None
        else:
            prefixes = [[self.tags.decoder_start, *self.tags.before_target]] * len(sources)
        try:
            results = self._translator.translate_batch(
                sources,
                prefixes,
                beam_size=beam,
                num_hypotheses=beam,
                return_scores=True,
                length_penalty=lenpen,
                end_token=self.tags.after_target[-1],
                suppress_sequences=[["<blank>"]],  # Its name for <pad>, which fairseq never picks.
                max_input_length=0,  # Otherwise it cuts a long source in silence.
                max_decoding_length=limit,
            )
        except RuntimeError as error:
            if "cublas" not in str(error).lower():  # It loads that library at the first batch.
                raise
            raise UsageError(
                f"CTranslate2 cannot use this GPU ({error}); it needs the cuBLAS of CUDA 12, so "
                "`pip install nvidia-cublas-cu12` and add that package's folder `lib` to "
                "LD_LIBRARY_PATH, or give --cpu"
            ) from None
        return [list(map(Hypothesis, result.hypotheses, result.scores)) for result in results]
