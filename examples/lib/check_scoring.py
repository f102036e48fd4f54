"""Fail before training if BLEU could not be computed after it: check_scoring.py TARGET_LANG"""

import sys

from fairseq_advaug.corpus.languages import require_bleu_tokenizer
from fairseq_advaug.errors import UsageError

try:
    require_bleu_tokenizer(sys.argv[1])
except UsageError as error:
    sys.exit(f"error: {error}")
