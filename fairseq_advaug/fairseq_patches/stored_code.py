"""Refuses a checkpoint whose settings would run as code, whichever command reads it."""

import functools
from typing import Any

from fairseq import checkpoint_utils

from fairseq_advaug.common.evaluated import refuse_code_in_settings
from fairseq_advaug.common.settings import plain

_stock_upgrade = checkpoint_utils._upgrade_state_dict


@functools.wraps(_stock_upgrade)
def _upgrade_state_dict(state: dict[str, Any]) -> dict[str, Any]:
    """fairseq passes every checkpoint through this. It parses old settings, so look twice."""
    refuse_code_in_settings(plain([state.get("args"), state.get("cfg")]))
    state = _stock_upgrade(state)
    refuse_code_in_settings(plain(state.get("cfg")))
    return state


checkpoint_utils._upgrade_state_dict = _upgrade_state_dict
