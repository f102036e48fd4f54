"""The systems of the Multi30k grid: one for each file in experiments/, in the order of their names.

A file's methods are the settings that its system is given. Validation BLEU with seed 1 picks one,
which then gets the file's other seeds. A system with one seed is an ablation.
"""

import argparse
from pathlib import Path

from fairseq_advaug.cli.experiment_options import add_options, experiment_of
from fairseq_advaug.experiments.experiment import Experiment

FOLDER = Path(__file__).parent / "experiments"
# The loss rises during the warm-up, which ends in epoch 7. A run that stops after so few epochs
# had its best loss before then, and has not converged: it is run again with more patience.
STOPPED_BY_WARM_UP = range(11, 17)
MORE_PATIENCE = "@patience=20"
# Times are given over what stock fairseq needs for this many epochs, by which it has converged.
STOCK_EPOCHS = 70
# Pre-training on both directions is not augmentation, so every system gets it.
COMMON = "@pretrain=30@average=10"
# The control in the figure of overfitting: AdvAug's dropout and length, whatever validation says.
EQUAL_DROPOUT = f"baseline{COMMON}@dropout=0.2@epochs=30@patience=30"


def read(folder: Path = FOLDER) -> dict[str, Experiment]:
    """The file 1-baseline.yaml is the system `baseline`."""
    add_options(parser := argparse.ArgumentParser())
    return {
        path.stem.split("-", 1)[-1]: experiment_of(
            parser.parse_args(["--config", str(path)]), parser, {}
        )
        for path in sorted(folder.glob("*.yaml"))
    }
