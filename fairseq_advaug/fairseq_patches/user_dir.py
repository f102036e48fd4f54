"""--user-dir, for a plugin that is installed too."""

import argparse
from pathlib import Path
from typing import Any

from fairseq import utils

from fairseq_advaug.fairseq_patches.repairs import around, raises, repair


@repair("user-dir", "--user-dir rejects a package that is already imported under another path")
def _recognise_this_package_as_user_dir() -> bool:
    already_imported = argparse.Namespace(user_dir="importlib")
    if not raises(
        (FileNotFoundError, ImportError), lambda: utils.import_user_module(already_imported)
    ):
        return False
    package = Path(__file__).resolve().parents[1]

    @around(utils, "import_user_module")
    def import_user_module(stock: Any, args: Any) -> None:
        user_dir = getattr(args, "user_dir", None)
        if user_dir is None:
            return
        if Path(user_dir) != Path(package.name) and Path(user_dir).resolve() != package:
            stock(args)

    return True
