# shellcheck shell=bash disable=SC2034,SC2154
# What the recipes share. Each writes a corpus's text, and calls `fairseq-advaug compare` on it.

source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

SHARED_USAGE="Any other option goes to fairseq-advaug compare, and flags after -- to fairseq-train:
  --method NAME[@SETTING=VALUE],...  one or more, the baseline first
  --seeds N          runs of each method (default: 1)
  --size NAME        tiny, iwslt, base or big
  --epochs N, or --updates N
  --lm-epochs N      at most, for each language model
  --noise KIND:RATE,...  noisy test sets, such as word:0.1,typos:0.15
  --out FOLDER       runs in one folder share their data and LMs; a rerun skips what is finished
See fairseq-advaug compare --help, and docs/experiments.md."

# engine NAME OPTION...: with examples/experiments/NAME.yaml, which the user's options override.
engine() {
    run fairseq-advaug compare --config "$LIB/../experiments/$1.yaml" --out "$out" "${@:2}" \
        ${others[@]+"${others[@]}"} -- ${extra[@]+"${extra[@]}"}
}

# write_text_once NAME SETTING...: the recipe's function write_text fills $text with train, valid
# and the test sets. The settings are those that shape the text.
write_text_once() {
    [[ -f $out/data/prepare.json ]] || engine "$1" --check-options # Before any download.
    mkdir -p "$out"
    # The lock lasts as long as this script, so a second recipe on the folder waits here.
    exec 9>"$out/.recipe.lock"
    python -S -c 'import fcntl, sys
try:
    fcntl.flock(9, fcntl.LOCK_EX | fcntl.LOCK_NB)
except BlockingIOError:
    print("another recipe is working in this folder; waiting for it to end", file=sys.stderr)
    fcntl.flock(9, fcntl.LOCK_EX)'
    if [[ ! -e $out/text ]]; then # It appears whole, and is never written over.
        scratch=$(mktemp -d "$out/.partial.XXXXXX") text=$scratch/text
        trap 'rm -rf "$scratch"' EXIT
        mkdir "$text"
        write_text
        echo "${*:2}" >"$out/settings"
        mv "$text" "$out/text"
    fi
    text=$out/text
    [[ -f $out/settings ]] || fail "$text is not this recipe's; name another --out"
    [[ $(<"$out/settings") == "${*:2}" ]] ||
        fail "$out was made with '$(<"$out/settings")', not '${*:2}'; name another --out"
    splits=(-s "$source" -t "$target" --trainpref "$text/train" --validpref "$text/valid")
}

# fetch LIST PATTERN...: the files of $corpus, or of the list's downloads, into $out/raw.
fetch() {
    if [[ -z $corpus ]]; then
        corpus=$out/download
        run python "$LIB/download.py" "$LIB/downloads/$1.txt" "$corpus"
    fi
    run python "$LIB/unpack.py" "$corpus" "$out/raw" "${@:2}"
}

# need FILE...: in $out/raw.
need() {
    local name
    for name; do
        [[ -f $out/raw/$name ]] || fail "--corpus $corpus has no $name; see --help"
    done
}

wit3_flag=''
# wit3_into SPLIT FILE...: LANG in a name stands for each language.
wit3_into() {
    local split=$1 lang names
    for lang in "$source" "$target"; do
        names=("${@:2}")
        names=("${names[@]//LANG/$lang}")
        need "${names[@]}"
        (cd "$out/raw" && python "$LIB/wit3.py" ${wit3_flag:+"$wit3_flag"} "${names[@]}") \
            >"$text/$split.$lang"
    done
}
