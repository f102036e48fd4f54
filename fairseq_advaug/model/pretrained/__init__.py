"""A model from transformers, as one more encoder, decoder and output layer for fairseq."""
