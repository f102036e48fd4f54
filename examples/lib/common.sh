# shellcheck shell=bash
# Plumbing for every script in examples/. Sourcing this file sets up and enters the environment.

LIB=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd -P)
# shellcheck source=examples/env.sh
source "$LIB/../env.sh"
PLUGIN=$(cd "$LIB/../../fairseq_advaug" && pwd -P)

fail() {
    echo "${0##*/}: $*" >&2
    exit 1
}

# The comment at the top of the running script.
usage() {
    sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"
    echo "${SHARED_USAGE:-}"
}

# parse_options "NAME..." ARGUMENT...: `--lm-epochs 3` sets $lm_epochs, if that is a NAME.
# Whatever follows `--` goes into the array $extra.
parse_options() {
    local names=" $1 " name
    shift
    extra=()
    while (($#)); do
        case $1 in
        -h | --help) usage && exit ;;
        --) extra=("${@:2}") && return ;;
        esac
        name=${1#--}
        [[ $1 == --* && $names == *" $name "* ]] || fail "unknown option '$1'; see --help"
        (($# > 1)) || fail "$1 needs a value"
        printf -v "${name//-/_}" %s "$2"
        shift 2
    done
}

# require_count FLAG VALUE
require_count() {
    [[ $2 =~ ^[1-9][0-9]*$ ]] || fail "$1 takes a whole number above 0, not '$2'"
}

# Print a command so that it can be pasted, then run it.
run() {
    local word line=+
    for word; do
        [[ $word =~ ^[[:alnum:]_./:=,+@-]+$ ]] || printf -v word %q "$word"
        line+=" $word"
    done
    echo "$line" >&2
    "$@"
}

# run_into FILE COMMAND...: FILE appears only when whole, so a rerun can trust it.
run_into() {
    local file=$1
    shift
    [[ -f $file ]] && return
    run "$@" >"$file.part"
    mv "$file.part" "$file"
}

# claim FOLDER SETTING...: refuse a folder whose finished stages were made with other settings.
claim() {
    local folder=$1
    shift
    mkdir -p "$folder"
    [[ -f $folder/settings ]] || echo "$*" >"$folder/settings"
    [[ $(<"$folder/settings") == "$*" ]] ||
        fail "$folder was made with '$(<"$folder/settings")', not '$*'; name another --out"
}

# prepare_once DATA FLAG...
prepare_once() {
    [[ -f $1/prepare.json ]] || run fairseq-advaug prepare --destdir "$@"
}

# train DATA FOLDER FLAG...: resumes. Other flags than last time train on, and void old results.
train() {
    local data=$1 folder=$2 keep=--no-epoch-checkpoints
    shift 2
    [[ " $* " != *" --keep-last-epochs"[\ =]* ]] || keep=''
    if [[ -f $folder/trained && $(<"$folder/trained") == "$*" ]]; then
        echo "$folder is trained already" >&2
        return
    fi
    mkdir -p "$folder"
    rm -f "$folder/trained" "$folder/average.pt" "$folder"/*.generated "$folder"/*.hyp
    run fairseq-train "$data" --user-dir "$PLUGIN" --save-dir "$folder" $keep \
        --num-workers 0 --log-format simple "$@" | tee -a "$folder/train.log"
    echo "$*" >"$folder/trained"
}

# model_of FOLDER: the average of its last epochs if one was asked for, or its best checkpoint.
model_of() {
    if [[ -f $1/average.pt ]]; then echo "$1/average.pt"; else echo "$1/checkpoint_best.pt"; fi
}

# score DATA FOLDER TARGET_LANG: tokenised BLEU on the test split.
score() {
    local data=$1 folder=$2 lang=$3
    LOGLEVEL=WARNING run_into "$folder/test.generated" fairseq-generate "$data" \
        --user-dir "$PLUGIN" --path "$(model_of "$folder")" --beam 5 --max-len-a 2 \
        --max-len-b 50 --max-tokens 4096 --num-workers 0
    run_into "$folder/test.hyp" fairseq-advaug decode "$data" --generated --tokenized \
        --input "$folder/test.generated"
    run sacrebleu "$data/test.tok.$lang" --input "$folder/test.hyp" --tokenize none --force \
        --format text | tee "$folder/test.bleu"
}
