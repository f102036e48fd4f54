"""The sizes that train-lm offers, as flags of fairseq-train."""

# Each has the shape of the decoder of the advaug_transformer arch of the same name.
SIZES = {
    "tiny": "--decoder-layers 3 --decoder-embed-dim 128 --decoder-ffn-embed-dim 256 "
    "--decoder-attention-heads 4 --dropout 0.1 --lr 3e-3 --warmup-updates 200 --max-tokens 2048",
    "iwslt": "--decoder-layers 6 --decoder-embed-dim 512 --decoder-ffn-embed-dim 1024 "
    "--decoder-attention-heads 4 --dropout 0.3 --lr 5e-4 --warmup-updates 4000 --max-tokens 4096",
    "base": "--decoder-layers 6 --decoder-embed-dim 512 --decoder-ffn-embed-dim 2048 "
    "--decoder-attention-heads 8 --dropout 0.1 --lr 5e-4 --warmup-updates 4000 --max-tokens 4096",
}
# In place of a size. It judges noisy test sentences, so no system under test may use it.
BIDIRECTIONAL = "bidirectional"
JOINT = "joint"  # The folder of one LM for both languages.
