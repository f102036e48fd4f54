"""What the options of `evaluate` offer. It imports nothing, so that `--help` answers at once."""

DEFAULT_METRICS = ("bleu", "chrf", "tokenized_bleu", "chrf++")
BUILT_IN_METRICS = (*DEFAULT_METRICS, "comet")
DEFAULT_COMET_MODEL = "Unbabel/wmt22-comet-da"
FORMATS = ("table", "csv", "json", "latex", "markdown")
