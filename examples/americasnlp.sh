#!/usr/bin/env bash
# Spanish into an Indigenous language, on the official pairs of the AmericasNLP shared task
# (Mager et al. 2021). Each corpus has its own terms and authors: see the task's README.
#
# Usage: examples/americasnlp.sh [OPTIONS] [-- FLAGS FOR fairseq-train]
#   --target LANG  aym, bzd (default), cni, czn, gn, hch, nah, oto, quy, shp or tar
#   --corpus PATH  the task's repository, as a folder or an archive (default: download that of
#                  2021, which lacks czn). Or a folder with es-LANG/{train,valid,test}.{es,LANG}.
# The task's dev set is for validation. If its test references are absent, the second half of the
# dev set is for testing. By default it compares `recommended` with a baseline tuned on Bribri.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/lib/recipe.sh"

corpus='' source=es target=bzd out=''
parse_options "corpus target out" "$@"
out=${out:-runs/americasnlp-$target}
# The task's folder, and the ending that its first release gave the training text.
case $target in
aym) name=aymara ;;
bzd) name=bribri ;;
cni) name=ashaninka ;;
czn) name=chatino ;;
gn) name=guarani ;;
hch) name=wixarika earlier=wix ;;
nah) name=nahuatl ;;
oto) name='h*h*u' ;; # Hñähñu, whose letters a file system may store in two ways.
quy) name=quechua ;;
shp) name=shipibo_konibo ;;
tar) name=raramuri earlier=tnh ;;
*) fail "--target is one of aym, bzd, cni, czn, gn, hch, nah, oto, quy, shp and tar, not '$target'" ;;
esac

write_text() {
    local raw=$out/raw own=data/$name-spanish lang half
    fetch americasnlp "$own"/{train,dev,test}.{es,"$target"} "$own/train.${earlier:-$target}" \
        "test_data/test.$target" "es-$target"/{train,valid,test}.{es,"$target"}
    [[ -f $raw/train.$target || ! -f $raw/train.${earlier:-} ]] || mv "$raw/train.$earlier" "$raw/train.$target"
    local dev=dev
    [[ ! -f $raw/valid.es ]] || dev=valid
    need {train,$dev}.{es,"$target"}
    half=$(($(wc -l <"$raw/$dev.es") / 2))
    for lang in es "$target"; do
        cp "$raw/train.$lang" "$text"
        if [[ -f $raw/test.es && -f $raw/test.$target ]]; then
            cp "$raw/$dev.$lang" "$text/valid.$lang"
            cp "$raw/test.$lang" "$text"
        else
            head -n "$half" "$raw/$dev.$lang" >"$text/valid.$lang"
            tail -n "+$((half + 1))" "$raw/$dev.$lang" >"$text/test.$lang"
            [[ $lang == es ]] || echo "note: there are no test references, so half of the dev set is for testing" >&2
        fi
    done
}

write_text_once americasnlp americasnlp --target "$target"
engine americasnlp "${splits[@]}" --testpref "$text/test"
