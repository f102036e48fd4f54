# shellcheck shell=bash disable=SC2034,SC2154
# What every recipe does once its text is written: prepare, train each run, score.
#
# A recipe sets $source, $target, $prepare_flags and any default below. Its function write_text
# fills $text with train, valid and each of $test_sets: NAME.SOURCE, and references NAME.TARGET*.

source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
source "$LIB/methods.sh"
source "$LIB/stages.sh"

SHARED_OPTIONS="method seeds size epochs updates lm-epochs noise out"
SHARED_USAGE="Options of every recipe (docs/recipes.md); flags after -- go to fairseq-train:
  --method NAME[@SETTING=VALUE],...  one or more, the baseline first, of
      $ALL_METHODS
  --seeds N          runs of each method (default: 1)
  --size NAME        tiny, iwslt, base or big
  --epochs N, or --updates N
  --lm-epochs N      at most, for each language model
  --noise KIND:RATE,...  noisy test sets, such as word:0.1,typos:0.15
  --out FOLDER       runs in one folder share their data and LMs; a rerun skips what is finished"

method=advaug seeds=1 size=tiny epochs='' updates='' lm_epochs=50 noise=''
# The papers split words with Moses, and their dictionaries hold the pieces of training alone.
PAPERS_TEXT=(--tokenizer moses --fallback none)

test_sets=(test) paper_flags=(--label-smoothing 0.1)
usual_epochs='' usual_updates=''
half_life_percent=250 # The curriculum's half-life, in percent of the run's updates.

check_options() {
    local name
    require_count --seeds "$seeds"
    require_count --lm-epochs "$lm_epochs"
    [[ -z $epochs || -z $updates ]] || fail "give --epochs or --updates, not both"
    [[ -n $epochs$updates ]] || epochs=$usual_epochs updates=$usual_updates
    require_count "--epochs or --updates" "$epochs$updates"
    [[ $out != *:* ]] || fail "--out '$out' has a colon, at which fairseq splits a path"
    IFS=, read -ra methods <<<"$method"
    for name in "${methods[@]}"; do choose_method "$name" '' ''; done
    [[ $noise =~ ^([a-z-]+:[0-9.]+(,|$))*$ ]] || fail "--noise takes KIND:RATE,..., not '$noise'"
    # Dropout, learning rate, warm-up, tokens a device and devices' batches an update.
    case $size in
    tiny) schedule=(0.1 3e-3 600 2048 1) ;;
    iwslt) schedule=(0.3 5e-4 4000 4096 1) ;;
    base) schedule=(0.1 7e-4 4000 4096 8) ;;
    big) schedule=(0.3 5e-4 4000 3584 8) ;;
    *) fail "--size '$size' is unknown; choose from tiny, iwslt, base, big" ;;
    esac
    # Every name of Japanese and Korean starts so. The others are spared the slow import.
    [[ $target != [JjKk]* ]] || python "$LIB/check_scoring.py" "$target"
    text=$out/text data=$out/data
    gpus=$(python -c 'import torch; print(torch.cuda.device_count())')
    precision=(--cpu)
    ((gpus == 0)) || precision=(--fp16)
}

# schedule_for DATA EPOCHS UPDATES: sets $model_flags, with all that follows the run's length.
schedule_for() {
    local devices=$((gpus > 0 ? gpus : 1)) length=(--max-update "$3") total=$3 bytes
    local accumulated=$(((schedule[4] + devices - 1) / devices)) tied=--share-all-embeddings
    if [[ -n $2 ]]; then
        length=(--max-epoch "$2")
        bytes=$(cat "$1"/train*."$target".bin | wc -c) # Two a token; a fifth of a batch is padding.
        total=$(($2 * (bytes * 5 / 8 / (schedule[3] * accumulated * devices) + 1)))
    fi
    cmp -s "$1/dict.$source.txt" "$1/dict.$target.txt" || tied=--share-decoder-input-output-embed
    model_flags=(
        -s "$source" -t "$target" --arch "advaug_transformer_$size" "$tied" "${precision[@]}"
        --optimizer adam --adam-betas '(0.9,0.98)' --lr-scheduler inverse_sqrt
        --dropout "${schedule[0]}" --lr "${schedule[1]}"
        --warmup-updates $((schedule[2] < total / 2 ? schedule[2] : total / 2 + 1))
        --max-tokens "${schedule[3]}" --update-freq "$accumulated" "${length[@]}"
        --advaug-curriculum-half-life $((total * half_life_percent / 100))
        --skip-invalid-size-inputs-valid-test "${paper_flags[@]}"
    )
}

# train_method DATA FOLDER METHOD EPOCHS UPDATES FLAG...
train_method() {
    schedule_for "$1" "$4" "$5"
    choose_method "$3" "$out/lm/$source" "$out/lm/$target"
    train "$1" "$2" "${model_flags[@]}" "${method_flags[@]}" ${extra[@]+"${extra[@]}"} "${@:6}"
}

# add_noise TEST_SET: writes each noisy version, and sets $noisy_flags.
add_noise() {
    local each flags file
    noisy_flags=()
    for each in ${noise//,/ }; do
        case ${each%:*}/$source in
        word/*)
            flags=(--data "$data" --lm "$out/noise-lm/$source/checkpoint_best.pt")
            [[ -f $out/noise-lm/trained ]] || run fairseq-advaug train-lm "$data" --bidirectional \
                --save-dir "$out/noise-lm" --max-epoch "$lm_epochs"
            touch "$out/noise-lm/trained"
            ;;
        */de) flags=(--keyboard qwertz) ;;
        */fr) flags=(--keyboard azerty) ;;
        */he) flags=(--keyboard hebrew) ;;
        */ru) flags=(--keyboard russian) ;;
        *) flags=(--keyboard qwerty) ;;
        esac
        file=$text/noisy-$1.${each/:/-}
        run_into "$file" fairseq-advaug noise "${each%:*}" --rate "${each#*:}" "${flags[@]}" \
            --input "$text/$1.$source"
        noisy_flags+=(--noisy "$each" "$file")
    done
}

# Evaluates $systems on every test set, and writes a report of each.
report() {
    local name
    for name in "${test_sets[@]}"; do
        add_noise "$name"
        run fairseq-advaug evaluate "$data" "${systems[@]}" --source "$text/$name.$source" \
            --reference "$text/$name.$target"* ${noisy_flags[@]+"${noisy_flags[@]}"} \
            --output "$out/report-$name"
        run fairseq-advaug report "$out/report-$name"
    done
}

# train_runs FLAG...: every method with every seed. Sets $systems and $folders.
train_runs() {
    local name seed
    systems=() folders=()
    for name in "${methods[@]}"; do check_stages "$name"; done
    for name in "${methods[@]}"; do
        systems+=(--system "$name")
        for ((seed = 1; seed <= seeds; seed++)); do
            train_run "$out/$name-seed$seed" "$name" "$seed" "$@"
            systems+=("$(model_of "$out/$name-seed$seed")")
            folders+=("$out/$name-seed$seed")
        done
    done
}

# train_all SETTING...: from raw text on. The settings are those that shape the text.
train_all() {
    check_options
    if [[ ! -f $data/prepare.json ]]; then
        mkdir -p "$text"
        write_text
        rm -f "$out/settings"
    fi
    claim "$out" "$@"
    [[ -f $text/test.$target ]] && prepare_flags+=(--testpref "$text/test")
    prepare_once "$data" -s "$source" -t "$target" --trainpref "$text/train" \
        --validpref "$text/valid" "${prepare_flags[@]}"
    train_runs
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

# wit3_into SPLIT FILE...: LANG in a name stands for each language.
wit3_into() {
    local split=$1 lang names
    for lang in "$source" "$target"; do
        names=("${@:2}")
        names=("${names[@]//LANG/$lang}")
        need "${names[@]}"
        (cd "$out/raw" && python "$LIB/wit3.py" "${names[@]}") >"$text/$split.$lang"
    done
}
