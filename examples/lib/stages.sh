# shellcheck shell=bash disable=SC2154
# The stages of one run of a recipe: LMs, pre-training, the method, and averaging.

# A folder of links in which the pairs, turned round, follow as the split train1.
link_both_ways() {
    local pair=$source-$target file kind
    cmp -s "$data/dict.$source.txt" "$data/dict.$target.txt" ||
        fail "training on both directions needs data with a joined dictionary;" \
            "leave out @both-ways and set @pretrain=0"
    mkdir -p "$1"
    for file in "$data"/{dict.*,{train,valid}."$pair".*}; do ln -sf "../data/${file##*/}" "$1"; done
    for kind in bin idx; do
        ln -sf "../data/train.$pair.$target.$kind" "$1/train1.$pair.$source.$kind"
        ln -sf "../data/train.$pair.$source.$kind" "$1/train1.$pair.$target.$kind"
    done
}

# check_stages METHOD: refuses it before any other method has spent hours.
check_stages() {
    choose_method "$1" '' ''
    ((!both_ways || !needs_lms)) ||
        fail "@both-ways mixes the languages, which each LM of $1 cannot read; use @pretrain"
    ((!both_ways && !pretrain)) || link_both_ways "$out/data-both-ways"
}

# average_epochs FOLDER: of the checkpoints that fairseq has kept.
average_epochs() {
    local kept=("$1"/checkpoint[0-9]*.pt)
    [[ -f ${kept[0]} ]] || kept=("$1/checkpoint_last.pt") # --updates ended the first epoch.
    [[ -f $1/average.pt ]] || run fairseq-advaug export "${kept[@]}" --output "$1/average.pt"
}

# train_run FOLDER METHOD SEED FLAG...
train_run() {
    local folder=$1 name=$2 flags=(--seed "${@:3}") start=() shared
    choose_method "$name" '' '' # Each stage chooses anew, so keep what this one set.
    local pretrain_epochs=$pretrain warm_epochs=$warm both_ways_epochs=$both_ways averaged=$average
    if ((needs_lms)); then
        run fairseq-advaug train-lm "$data" --save-dir "$out/lm" --size "${size/big/base}" \
            --max-epoch "$lm_epochs" "${precision[@]}"
    fi
    claim "$folder" --size "$size" ${extra[@]+"${extra[@]}"}
    if ((pretrain_epochs)); then
        shared=$out/pretrain$pretrain_epochs-seed$3
        claim "$shared" --size "$size" ${extra[@]+"${extra[@]}"}
        train_method "$out/data-both-ways" "$shared" baseline@dropout=0.2 "$pretrain_epochs" '' \
            "${flags[@]}"
        start=(--finetune-from-model "$shared/checkpoint_last.pt")
    fi
    if ((warm_epochs)); then
        train_method "$data" "$folder/warm" baseline "$warm_epochs" '' "${flags[@]}" \
            ${start[@]+"${start[@]}"}
        start=(--finetune-from-model "$folder/warm/checkpoint_best.pt")
    fi
    if ((both_ways_epochs)); then
        train_method "$out/data-both-ways" "$folder/both-ways" "$name" "$both_ways_epochs" '' \
            "${flags[@]}" ${start[@]+"${start[@]}"}
        start=(--finetune-from-model "$folder/both-ways/checkpoint_last.pt")
    fi
    ((!averaged)) || flags+=(--keep-last-epochs "$averaged")
    train_method "$data" "$folder" "$name" "$epochs" "$updates" "${flags[@]}" \
        ${start[@]+"${start[@]}"}
    ((!averaged)) || average_epochs "$folder"
}
