"""Names for what has no static type."""

from typing import Any, TypeAlias

# A module of fairseq, which ships no types. As nn.Module, each attribute would be Tensor | Module.
FairseqModule: TypeAlias = Any
