# shellcheck shell=bash
# The steps that the recipes share. Sourcing this file also sets up and enters the environment.

EXAMPLES=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd -P)
# shellcheck source=examples/env.sh
source "$EXAMPLES/env.sh"
PLUGIN=${EXAMPLES%/*}/fairseq_advaug

# Settings under which the tiny architecture trains well on small corpora.
# shellcheck disable=SC2034
TINY_MODEL=(
    --arch advaug_transformer_tiny --share-all-embeddings --dropout 0.1 --label-smoothing 0.1
    --optimizer adam --adam-betas '(0.9,0.98)' --lr 3e-3 --lr-scheduler inverse_sqrt
    --warmup-updates 600 --max-tokens 2048
)

fail() {
    echo "${0##*/}: $*" >&2
    exit 1
}

# The comment at the top of the running script.
usage() {
    sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"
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

# choose_method METHOD SOURCE_LM_FOLDER TARGET_LM_FOLDER: sets $method_flags and $needs_lms.
# shellcheck disable=SC2034
choose_method() {
    local task=(--task translation) criterion=(--criterion advaug --advaug-terms clean)
    needs_lms=0
    case $1 in
    baseline | advaug | sca | sca+advaug) ;;
    *) fail "--method '$1' is unknown; choose from baseline, advaug, sca, sca+advaug" ;;
    esac
    if [[ $1 == sca* ]]; then
        needs_lms=1
        task=(
            --task augmented_translation --augment sca
            --augment-source-lm "$2/checkpoint_best.pt" --augment-target-lm "$3/checkpoint_best.pt"
        )
    fi
    [[ $1 != *advaug ]] || criterion=(--criterion advaug)
    method_flags=("${task[@]}" "${criterion[@]}")
}

# train DATA FOLDER FLAG...: resumes. Other flags than last time train on, and void old results.
train() {
    local data=$1 folder=$2
    shift 2
    if [[ -f $folder/trained && $(<"$folder/trained") == "$*" ]]; then
        echo "$folder is trained already" >&2
        return
    fi
    mkdir -p "$folder"
    rm -f "$folder/trained" "$folder"/*.generated "$folder"/*.hyp
    run fairseq-train "$data" --user-dir "$PLUGIN" --save-dir "$folder" --no-epoch-checkpoints \
        --num-workers 0 --log-format simple --log-file "$folder/train.log" "$@"
    echo "$*" >"$folder/trained"
}

# score DATA FOLDER TARGET_LANG: tokenised BLEU of the best checkpoint on the test split.
score() {
    local data=$1 folder=$2 lang=$3
    run_into "$folder/test.generated" fairseq-generate "$data" --user-dir "$PLUGIN" \
        --path "$folder/checkpoint_best.pt" --beam 5 --max-tokens 4096 --num-workers 0
    run_into "$folder/test.hyp" fairseq-advaug decode "$data" --generated --tokenized \
        --input "$folder/test.generated"
    run sacrebleu "$data/test.tok.$lang" --input "$folder/test.hyp" --tokenize none --force \
        --format text | tee "$folder/test.bleu"
}
