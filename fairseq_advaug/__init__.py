"""AdvAug and soft contextual augmentation for stock fairseq."""
