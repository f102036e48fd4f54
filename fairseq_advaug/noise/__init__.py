"""Kinds of noise on raw text."""
