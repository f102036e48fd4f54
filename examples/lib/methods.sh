# shellcheck shell=bash disable=SC2034
# Names for the methods, and the flags that they stand for.

TERM_METHODS="aut adv advgen miyato sato simcut rdrop"
TASK_METHODS="sca lm-sample smooth blank drop swap bpe-dropout"
ALL_METHODS="baseline advaug recommended sca+advaug mixup $TERM_METHODS $TASK_METHODS"

# choose_method NAME[@SETTING=VALUE]... SOURCE_LM_FOLDER TARGET_LM_FOLDER
# Sets $method_flags, $needs_lms, and the epochs of $pretrain, $warm, $both_ways and $average.
choose_method() {
    local name=${1%%@*} terms=clean augment=none preset='' settings setting value flags=()
    case $name in
    baseline) ;;
    recommended) # The best on validation in docs/results.md.
        terms=clean,aut,simcut preset=@dropout=0.2@pretrain=30@average=10
        [[ $1 == *@weight=* ]] || terms+=:weight=1
        ;;
    advaug) terms=clean,aut,adv ;;
    sca+advaug) terms=clean,aut,adv augment=sca ;;
    mixup) terms=mixup ;;
    *)
        [[ " $TERM_METHODS " != *" $name "* ]] || terms=clean,$name
        [[ " $TASK_METHODS " != *" $name "* ]] || augment=$name
        [[ $terms$augment != cleannone ]] ||
            fail "--method '$name' is unknown; choose from ${ALL_METHODS// /, }"
        ;;
    esac

    pretrain=0 warm=0 both_ways=0 average=0 needs_lms=0
    IFS=@ read -ra settings <<<"$name$preset${1#"$name"}"
    for setting in "${settings[@]:1}"; do
        value=${setting#*=}
        [[ $value =~ ^[0-9][0-9.e-]*$ ]] || fail "--method $1: '$setting' is not SETTING=NUMBER"
        case ${setting%%=*} in
        alpha | weight | ramp | eps)
            [[ $terms != clean ]] || fail "--method $1: $name has no term to set"
            terms=$(sed -E "s/(mixup|${TERM_METHODS// /|})(:|,|$)/\\1:$setting\\2/g" <<<"$terms")
            ;;
        src-ratio | tgt-ratio) flags+=("--advaug-$setting") ;;
        prob) flags+=(--augment-prob "$value") ;;
        dropout | lr) flags+=("--$setting") ;;
        pretrain | average)
            [[ $value == 0 ]] || require_count "@${setting%%=*}" "$value"
            printf -v "${setting%%=*}" %s "$value"
            ;;
        warm) require_count @warm "$value" && warm=$value ;;
        both-ways) require_count @both-ways "$value" && both_ways=$value ;;
        *)
            fail "--method $1: choose settings from alpha, weight, ramp, eps, src-ratio," \
                "tgt-ratio, prob, dropout, lr, pretrain, warm, both-ways, average"
            ;;
        esac
    done

    method_flags=(--task augmented_translation --augment "$augment")
    if [[ $augment == sca || $augment == lm-sample ]]; then
        needs_lms=1
        method_flags+=(
            --augment-source-lm "$2/checkpoint_best.pt" --augment-target-lm "$3/checkpoint_best.pt"
        )
    fi
    method_flags+=(--criterion advaug --advaug-terms "$terms" ${flags[@]+"${flags[@]}"})
}
