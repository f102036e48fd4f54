"""The wrapper that takes embeddings, and its plain and fast paths."""
