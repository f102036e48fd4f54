"""Stages, their records, and what launches them. It knows nothing of translation."""
