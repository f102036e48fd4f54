"""Noisy test sets, scores, previews and reports."""
