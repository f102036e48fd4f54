"""A model from transformers, as far as text goes: its family, files, tags and pieces."""
