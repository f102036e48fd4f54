"""Refuses a checkpoint whose settings would run as code, whichever command reads it."""

from typing import Any

from fairseq import checkpoint_utils

from fairseq_advaug.common.evaluated import refuse_code_in_settings
from fairseq_advaug.common.settings import plain
from fairseq_advaug.fairseq_patches.repairs import around


@around(checkpoint_utils, "_upgrade_state_dict")
def _upgrade_state_dict(stock: Any, state: dict[str, Any]) -> dict[str, Any]:
    """fairseq passes every checkpoint through this. It parses old settings, so look twice."""
    refuse_code_in_settings(plain([state.get("args"), state.get("cfg")]))
    state = stock(state)
    refuse_code_in_settings(plain(state.get("cfg")))
    return state
