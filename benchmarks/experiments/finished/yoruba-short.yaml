# English to Yoruba in short runs. Give it MAFAND-MT's dev.tsv as --trainpref.
pieces: 4000
source-lang: en
target-lang: yor
method: [baseline@pretrain=0@average=0@dropout=0.1, dense@epochs=15, sparse]
epochs: 24
noise: typos:0.15
