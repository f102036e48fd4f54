"""`pretrained.json`: which model a prepared folder is for, and which row each symbol has there.

An *id* is the number of a token in the folder's tokeniser, and so in an exported model. The ids
are those of the original model, but for one block of new ones. fairseq's dictionary has an order
of its own, which `Description.ids` gives.
"""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from fairseq_advaug.common.versioned import Format
from fairseq_advaug.errors import UsageError
from fairseq_advaug.pretrained import hub
from fairseq_advaug.pretrained.families import Family, family_named

DESCRIPTION_NAME = "pretrained.json"
_FORMAT = Format(1, remedy="run prepare again")
ABSENT = -1  # The id of fairseq's <s> in a model that has no row to spare for it.


@dataclass(frozen=True)
class Frame:
    """The ids around every sentence. The model adds them itself, so no augmentation sees them."""

    before_source: list[int]
    after_source: list[int]  # They follow its </s>.
    decoder_start: list[int]

    @property
    def ids(self) -> list[int]:
        return [*self.before_source, *self.after_source, *self.decoder_start]


@dataclass(frozen=True)
class NewPiece:
    token: str
    start: int  # The original id of the piece from whose row it starts.
    is_tag: bool = False


@dataclass(frozen=True)
class Description:
    name: str  # On the hub, or a folder's whole path, or in a bundle that folder's name.
    revision: str | None
    digest: str  # Of the original weights.
    langs: list[str]
    tags: list[str | None]  # Of the two languages, if the tokeniser takes them as settings.
    prefix: str  # The text before each source, with a tag that is written there.
    frame: Frame
    specials: list[int]  # The ids of <s>, <pad>, </s> and <unk>.
    first_new: int
    new: list[NewPiece]
    tied_to: list[int]  # For each of `hub.tables_of`, the first that is the same tensor.
    has_bias: bool
    config: dict[str, Any]  # The original's, as are the ids in it.
    generation: dict[str, Any]
    kept: list[int] | None = None  # The ids that trimming left.

    @property
    def size(self) -> int:
        """The rows of an exported model."""
        return self.config["vocab_size"] + len(self.new)

    @property
    def new_ids(self) -> range:
        return range(self.first_new, self.first_new + len(self.new))

    @cached_property
    def ids(self) -> list[int]:
        """Of each symbol of fairseq's dictionary. The new ones come last."""
        placed = {*self.specials, *self.new_ids}
        old = range(self.size) if self.kept is None else self.kept
        return [*self.specials, *(each for each in old if each not in placed), *self.new_ids]

    def moved(self, original_id: int) -> int:
        return original_id + len(self.new) * (original_id >= self.first_new)

    @property
    def family(self) -> type[Family]:
        return family_named(self.config["model_type"], self.name)

    def model_config(self, **changes: Any) -> Any:
        # A stranger's file could name code with these, or a kernel to download.
        unsafe = [key for key in self.config if "_implementation" in key or key == "auto_map"]
        safe = {key: value for key, value in self.config.items() if key not in unsafe}
        with hub.quietly():
            return hub.import_extra().AutoConfig.for_model(**{**safe, **changes})

    def without_path(self) -> "Description":
        """For a bundle, which is handed on."""
        return self if self.revision else replace(self, name=Path(self.name).name)

    def load_original(self, folder: Path) -> Any:
        remedy = (
            f'fetch it again, or if it has moved, correct "name" in {folder / DESCRIPTION_NAME}'
        )
        if self.revision is None and not Path(self.name).is_dir():  # It is no name on the hub.
            raise UsageError(f"cannot load {self.name}, which is no folder here; {remedy}")
        model = hub.load_model(self.name, self.revision, remedy)
        if hub.weights_digest(model) != self.digest:
            raise UsageError(
                f"{self.name} has other weights than when {folder} was prepared; "
                "restore them, or prepare the text again"
            )
        return model

    def save(self, folder: Path) -> None:
        _FORMAT.save(folder / DESCRIPTION_NAME, asdict(self))

    @classmethod
    def load(cls, folder: Path) -> "Description":
        path = folder / DESCRIPTION_NAME
        if not path.is_file():
            raise UsageError(
                f"{path} not found, so {folder} is for no pretrained model; "
                "write the folder with `fairseq-advaug prepare --pretrained NAME`"
            )
        return _FORMAT.read(path, cls._from_stored)

    @classmethod
    def _from_stored(cls, stored: dict[str, Any], _version: int) -> "Description":
        stored["frame"] = Frame(**stored["frame"])
        stored["new"] = [NewPiece(**each) for each in stored["new"]]
        return cls(**stored)


def is_pretrained(folder: Path) -> bool:
    return (folder / DESCRIPTION_NAME).is_file()
