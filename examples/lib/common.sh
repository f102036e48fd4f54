# shellcheck shell=bash
# Plumbing for every script in examples/. Sourcing this file sets up and enters the environment.

LIB=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd -P)
# shellcheck source=examples/env.sh
source "$LIB/../env.sh"

fail() {
    echo "${0##*/}: $*" >&2
    exit 1
}

# The comment at the top of the running script.
usage() {
    sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"
    echo "${SHARED_USAGE:-}"
}

# parse_options "NAME..." ARGUMENT...: `--valid-set x` sets $valid_set, if that is a NAME.
# Other options go into the array $others, and whatever follows `--` into $extra.
parse_options() {
    local names=" $1 " name
    shift
    others=() extra=()
    while (($#)); do
        case $1 in
        -h | --help) usage && exit ;;
        --) extra=("${@:2}") && return ;;
        esac
        name=${1%%=*} name=${name#--}
        if [[ $1 != --* || $names != *" $name "* ]]; then
            others+=("$1")
        elif [[ $1 == *=* ]]; then
            printf -v "${name//-/_}" %s "${1#*=}"
        else
            (($# > 1)) || fail "$1 needs a value"
            shift
            printf -v "${name//-/_}" %s "$1"
        fi
        shift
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
