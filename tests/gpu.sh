#!/usr/bin/env bash
# Check the plugin on a GPU node that has no network. See docs/install.md.
#
# Usage: tests/gpu.sh pack [--corpus|--corpora FOLDER]   where there is a network
#        tests/gpu.sh tests|speed|train --out FOLDER [--cpu]    on the node
#   pack   gathers wheels and Multi30k into gpu-kit/; --corpus names a copy of Multi30k,
#          and --corpora a folder with the files of benchmarks/corpora.py
#   tests  runs the CUDA tests
#   speed  measures time and memory against stock --fp16, with graphs and without
#   train  trains the runs that benchmarks/results/scores.csv lacks; a further call resumes
#   --cpu  rehearses the job at a small size
# PYTHON names the interpreter (default: python3), and ADVAUG_KIT another place for the kit.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
kit=${ADVAUG_KIT:-$root/gpu-kit} python=${PYTHON:-python3}
MOST_MEGABYTES=62
MOST_SECONDS=480 # On a GPU. With the install, a job then ends within 10 minutes.

fail() {
    echo "gpu.sh: $*" >&2
    exit 1
}

pack() {
    local wheels=$scratch/wheels platforms=(--platform manylinux2014_x86_64) minor name
    for minor in {17..28}; do platforms+=(--platform "manylinux_2_${minor}_x86_64"); done
    local text=$scratch/corpora
    mkdir -p "$text" "$scratch/kit"
    for name in $("$python" "$root/benchmarks/corpora.py"); do
        [[ -z $corpora || ! -f $corpora/$name ]] || install -D -m 644 "$corpora/$name" "$text/$name"
    done
    if [[ -z $corpus$corpora ]]; then
        corpus=$scratch/download
        "$python" "$root/examples/lib/download.py" "$root/examples/lib/downloads/multi30k.txt" "$corpus"
    fi
    if [[ -n $corpus ]]; then
        "$python" "$root/examples/lib/unpack.py" "$corpus" "$scratch/multi30k" \
            {train,val,test_2016_flickr}.{de,en}
        cp -r "$scratch/multi30k" "$text"
    fi
    for name in {train,val,test_2016_flickr}.{de,en}; do
        [[ -f $text/multi30k/$name ]] || fail "${corpus:-$corpora/multi30k} has no $name; name a copy of Multi30k"
    done
    (cd "$scratch" && "$python" -m tarfile --create kit/corpora.tar.xz corpora)

    local pip=(--quiet --disable-pip-version-check --no-deps --find-links "$scratch/built")
    mkdir "$scratch/built"
    # This one is published without a wheel.
    "$python" -m pip wheel "${pip[@]}" --wheel-dir "$scratch/built" "$(grep ^antlr4 "$root/tests/gpu/wheels.txt")"
    "$python" -m pip download "${pip[@]}" --only-binary :all: --python-version 3.12 \
        --implementation cp "${platforms[@]}" --dest "$wheels" -c "$root/constraints.txt" \
        -r "$root/tests/gpu/wheels.txt"
    "$python" "$root/tests/gpu/squeeze.py" "$wheels" "$scratch/kit/wheels.tar.xz"

    local megabytes=$(($(cat "$scratch"/kit/* | wc -c) / 1000000 + 1))
    ((megabytes < MOST_MEGABYTES)) ||
        fail "the kit has $megabytes MB, not under $MOST_MEGABYTES; shorten tests/gpu/wheels.txt"
    mkdir -p "$kit"
    rm -f "$kit/packed"
    mv "$scratch"/kit/* "$kit"
    git -C "$root" rev-parse --short=7 HEAD >"$kit/commit" # For scores.csv: the node may lack the history.
    cksum <"$root/tests/gpu/wheels.txt" >"$kit/packed"
    echo "$kit holds $megabytes MB; carry it to the node with this clone"
}

# in_time COMMAND...: a job that runs over is stopped, and keeps what it has written.
in_time() {
    local status=0
    timeout --kill-after 10 "$((cpu ? 0 : MOST_SECONDS))" "$@" || status=$?
    ((status != 124)) || echo "gpu.sh: stopped after $MOST_SECONDS seconds" >&2
    return $status
}

run_tests() {
    # The node's own pytest plugins stay out.
    ADVAUG_REHEARSE_CUDA=$cpu OMP_NUM_THREADS=1 PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 \
        in_time python -m pytest -p xdist.plugin -p no:cacheprovider "$root/tests/integration/test_cuda.py" \
        -n logical --maxprocesses 16 --dist worksteal -v -rfEs --tb short --durations 5 \
        --basetemp "$scratch/tests" --junitxml "$out/tests.xml" 2>&1 | tee "$out/tests.log"
}

run_speed() {
    local size=(--device cuda --sizes iwslt base) text=$scratch/corpora/multi30k/train
    if ((cpu)); then
        size=(--device cpu --sizes tiny --batches 2 --passes 1 --max-tokens 256)
        text=$scratch/corpora/multi30k/val
    fi
    fairseq-advaug prepare -s de -t en --trainpref "$text" --validpref "$scratch/corpora/multi30k/test_2016_flickr" \
        --tokenizer none --joined-dictionary --sentencepiece $((cpu ? 1000 : 10000)) \
        --destdir "$scratch/data" 2>&1 | tee "$out/speed.log"
    mkdir "$scratch/profiles"
    local status=0
    in_time python "$root/benchmarks/speed.py" --data "$scratch/data" "${size[@]}" --rounds 1 \
        --graphs off auto --profiles "$scratch/profiles" 2>&1 >"$out/speed.md" |
        tee -a "$out/speed.log" || status=$?
    find "$scratch/profiles" -type f -print0 | sort -z | xargs -0r tail -v -n +1 >"$out/profiles.txt"
    cat "$out/speed.md"
    return $status
}

run_train() {
    # The models stay in the clone, so that the next call goes on with them.
    local size=(--work "$root/runs/evidence")
    ((!cpu)) || size=(--work "$scratch/work" --experiments "$root/tests/gpu/rehearsal" --untimed)
    cp "$root/benchmarks/results/scores.csv" "$out"
    in_time python "$root/benchmarks/evidence.py" --corpora "$scratch/corpora" "${size[@]}" \
        --scores "$out/scores.csv" --without-git --commit "$(<"$kit/commit")" 2>&1 | tee "$out/train.log"
}

job=${1:-} corpus='' corpora='' out='' cpu=0
case $job in
pack | tests | speed | train) shift ;;
-h | --help) sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0" && exit ;;
*) fail "choose a job from pack, tests, speed and train; see --help" ;;
esac
while (($#)); do
    case $job$1 in
    pack--corpus | pack--corpora | tests--out | speed--out | train--out)
        (($# > 1)) || fail "$1 needs a folder"
        printf -v "${1#--}" %s "$2"
        shift 2
        ;;
    tests--cpu | speed--cpu | train--cpu) cpu=1 && shift ;;
    *) fail "$job has no option '$1'; see --help" ;;
    esac
done

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
if [[ $job == pack ]]; then
    pack
    exit
fi
[[ -n $out ]] || fail "$job needs --out FOLDER for its results"
[[ -f $kit/packed && $(<"$kit/packed") == "$(cksum <"$root/tests/gpu/wheels.txt")" ]] ||
    fail "$kit is missing or out of date; run 'tests/gpu.sh pack' where there is a network"
# shellcheck source=tests/gpu/enter.sh
source "$root/tests/gpu/enter.sh"
python -m tarfile --filter data --extract "$kit/corpora.tar.xz" "$scratch"

if ((cpu)); then
    export CUDA_VISIBLE_DEVICES=''
elif [[ $job == speed ]]; then
    devices=${CUDA_VISIBLE_DEVICES-0}
    export CUDA_VISIBLE_DEVICES=${devices%%,*}
fi
mkdir -p "$out"
python - "$cpu" <<'PYTHON' | tee "$out/machine.txt"
import os, platform, sys, torch

gpus = [torch.cuda.get_device_name(index) for index in range(torch.cuda.device_count())]
if not gpus and sys.argv[1] == "0":
    sys.exit("gpu.sh: torch sees no GPU; --cpu rehearses the job without one")
print(", ".join(gpus) or "A rehearsal without a GPU", f"{os.cpu_count()} cores", sep="; ")
print(f"Python {platform.python_version()}; torch {torch.__version__}")
PYTHON
"run_$job"
