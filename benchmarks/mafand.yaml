# English to Yoruba, in docs/results.md. Give MAFAND-MT's dev.tsv as --trainpref.
source-lang: en
target-lang: yor
method: [baseline, dense@epochs=15, sparse]
epochs: 24
noise: typos:0.15
