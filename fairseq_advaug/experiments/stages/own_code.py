"""A user's own code is an input of each stage that runs it."""

import inspect
from pathlib import Path

from fairseq_advaug.common.stock_training import PLUGIN


def own_code(kinds: list[type], user_dir: Path | None) -> dict[str, Path]:
    """If one of these classes is not ours: its file, and all that it may import from --user-dir."""
    sources = {Path(inspect.getfile(kind)).resolve() for kind in kinds}
    if not (own := {path for path in sources if PLUGIN not in path.parents}):
        return {}
    package = {path.resolve() for path in user_dir.rglob("*.py")} if user_dir else set()
    return {f"source file {n} ({p.name})": p for n, p in enumerate(sorted(own | package), 1)}
