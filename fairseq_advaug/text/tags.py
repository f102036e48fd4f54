"""The special symbols that a task puts around sentences, such as multilingual models' tags."""

from dataclasses import dataclass

END = "</s>"


@dataclass(frozen=True)
class Tags:
    """The defaults are those of `--task translation`."""

    before_source: tuple[str, ...] = ()
    after_source: tuple[str, ...] = (END,)
    decoder_start: str = END
    before_target: tuple[str, ...] = ()
    after_target: tuple[str, ...] = (END,)

    def source(self, pieces: list[str]) -> list[str]:
        return [*self.before_source, *pieces, *self.after_source]

    def target(self, pieces: list[str]) -> list[str]:
        return [*self.before_target, *pieces, *self.after_target]

    def strip(self, output: list[str]) -> list[str]:
        """A decoder's output without any of these symbols."""
        special = {"<s>", END, self.decoder_start, *self.before_target, *self.after_target}
        return [piece for piece in output if piece not in special]
