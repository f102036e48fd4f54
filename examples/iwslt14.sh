#!/usr/bin/env bash
# IWSLT14 German, Spanish or Hebrew to English, as in the SCA paper (TED talks; CC BY-NC-ND 3.0).
#
# Usage: examples/iwslt14.sh [OPTIONS] [-- FLAGS FOR fairseq-train]
#   --source LANG  de (default), which is lower-cased; or es or he, which keep their case
#   --corpus PATH  an archive, or a folder of archives or of their files. German is downloaded
#                  by default. The others need 2014-01.tgz from https://wit3.fbk.eu/2014-01
#   --valid-set NAME, --test-set NAME
#                  for es and he (default: the paper's tst2013 and tst2014; where the archive
#                  lacks them, put their XML files into the folder)
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/lib/recipe.sh"

corpus='' source=de target=en valid_set=tst2013 test_set=tst2014 out=''
parse_options "corpus source valid-set test-set out" "$@"
[[ $source =~ ^(de|es|he)$ ]] || fail "--source is de, es or he, not '$source'"
pair=$source-en out=${out:-runs/iwslt14-$source-en}

# The usual German split: of the pairs that pass Moses' length filter, every 23rd validates.
split_german() {
    for lang in de en; do
        sacremoses --language "$lang" --quiet tokenize <"$text/all.$lang" |
            awk '{ print NF }' >"$text/lengths.$lang"
    done
    for lang in de en; do
        (cd "$text" && awk -v lang="$lang" '{
            getline de <"lengths.de"; getline en <"lengths.en"; de += 0; en += 0
            if (de && en && de <= 175 && en <= 175 && de <= 1.5 * en && en <= 1.5 * de)
                print >((++kept % 23 ? "train." : "valid.") lang)
        }' "all.$lang")
    done
}

write_text() {
    [[ $source == de || -n $corpus ]] ||
        fail "fetch 2014-01.tgz from https://wit3.fbk.eu/2014-01, and name it with --corpus"
    fetch iwslt14 "$pair.tgz" "train.tags.$pair.*" "IWSLT*.$pair.*.xml"
    if [[ $source == de ]]; then
        wit3_flag=--as-fairseq
        wit3_into all train.tags.de-en.LANG
        split_german
        wit3_into test IWSLT14.{TED.dev2010,TEDX.dev2012,TED.tst201{0,1,2}}.de-en.LANG.xml
    else
        wit3_into train "train.tags.$pair.LANG"
        wit3_into valid "IWSLT14.TED.$valid_set.$pair.LANG.xml"
        wit3_into test "IWSLT14.TED.$test_set.$pair.LANG.xml"
    fi
}

settings=(--source "$source" --valid-set "$valid_set" --test-set "$test_set") case_flag=--lowercase
if [[ $source == de ]]; then
    settings+=(as-fairseq)
else
    settings+=(cased) case_flag=''
fi
write_text_once iwslt14 "${settings[@]}"
engine iwslt14 "${splits[@]}" --testpref "$text/test" ${case_flag:+"$case_flag"}
