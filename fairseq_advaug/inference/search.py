"""The one description of a search, for `translate`, `load`, `evaluate` and `compare`."""

from dataclasses import dataclass

from fairseq_advaug.errors import UsageError


@dataclass(frozen=True)
class Search:
    beam: int = 5
    lenpen: float | None = None  # None is the model's own: that of its bundle, or else 1.
    nbest: int = 1  # The most candidates for a line.
    whole_lines: bool = False  # Cut a line only if the model has too few positions for it.

    def __post_init__(self) -> None:
        if self.beam < 1:
            raise UsageError("--beam must be 1 or more")
        if not abs(self.lenpen or 0) <= 10:  # A length to that power must fit a float.
            raise UsageError("--lenpen must be from -10 to 10; the usual values are near 1")
        if not 1 <= self.nbest <= self.beam:
            raise UsageError(f"--nbest must be from 1 to {self.beam}, the --beam; widen the beam")

    @classmethod
    def for_nbest(
        cls, nbest: int, beam: int | None, lenpen: float | None, whole_lines: bool
    ) -> "Search":
        """Without a `beam`, it is wide enough for the candidates."""
        return cls(max(cls.beam, nbest) if beam is None else beam, lenpen, nbest, whole_lines)
