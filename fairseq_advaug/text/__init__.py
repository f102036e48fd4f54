"""From a line to its sentences, items and pieces, and back, without torch or fairseq."""
