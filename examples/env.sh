# shellcheck shell=bash
# Source this file to enter the clone's .venv, which it creates and fills as needed.
#
#   PYTHON=python3.12        the interpreter for a new .venv (default: python3)
#   ADVAUG_VENV=FOLDER       another place for it
#   ADVAUG_USE_ACTIVE_ENV=1  install nothing and stay in the active environment
#
# Errors are passed up by hand, since `set -e` here would reach the shell that sources us.

_advaug_fail() {
    echo "env.sh: $*" >&2
    return 1
}

_advaug_pip() {
    python -m pip install --disable-pip-version-check "$@"
}

_advaug_create_venv() {
    local venv=$1 python=${PYTHON:-python3} torch_home
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 10))' ||
        _advaug_fail "'$python' is not Python 3.10 or later; name one with PYTHON=..." || return
    "$python" -m venv --without-pip "$venv" || return

    # Borrow the user's torch. --system-site-packages would miss one that lives in another venv.
    if torch_home=$("$python" -c 'import torch; print(torch.__path__[0])' 2>/dev/null); then
        echo "env.sh: using your torch, $torch_home" >&2
        "$venv/bin/python" - "${torch_home%/*}" <<'PYTHON' || return
import pathlib, sys, sysconfig
link = pathlib.Path(sysconfig.get_path("purelib"), "users-torch.pth")
link.write_text(f"import site; site.addsitedir({sys.argv[1]!a})\n")
PYTHON
    fi
    "$venv/bin/python" -m ensurepip --default-pip >/dev/null ||
        _advaug_fail "'$python' cannot set up pip; on Debian and Ubuntu, install python3-venv"
}

_advaug_install() {
    local root=$1 venv=$2 site record torch_version pins fairseq=fairseq-fixed==0.12.3.1
    local isolation=--no-build-isolation # Isolation would download a second torch.
    site=$(python -c 'import sysconfig; print(sysconfig.get_path("purelib"))') || return

    # pip writes INSTALLER after a package's files, yet trusts a package that lacks it.
    for record in "$site"/*.dist-info; do
        [[ -e $record/INSTALLER ]] || rm -rf "$record"
    done

    # Pinning the torch that is there keeps any dependency from replacing it. Our other pins go
    # only with our own torch: the user's may need the numpy that it came with.
    pins=$root/constraints.txt
    if torch_version=$(python -c 'from importlib.metadata import version; print(version("torch"))' \
        2>/dev/null); then
        if [[ -e $site/users-torch.pth ]] || ! grep -qxF "torch==${torch_version%%+*}" "$pins"; then
            pins=$venv/torch-constraint.txt
            echo "torch==$torch_version" >"$pins"
        fi
    fi

    if python -c 'import sys; sys.exit(sys.version_info >= (3, 11))'; then
        # This one must not see torch while it builds, or it asks for a file that it lacks.
        fairseq=fairseq==0.12.2 isolation=--use-pep517
        _advaug_pip 'pip<24.1' || return # Later ones reject the metadata of its omegaconf.
    fi
    _advaug_pip -c "$pins" torch numpy cython 'setuptools>=64' wheel || return

    # A borrowed fairseq will not do: its commands start an interpreter without the plugin.
    if [[ ! -x $venv/bin/fairseq-train ]] || ! compgen -G "$site/fairseq[-_][0-9f]*.dist-info" \
        >/dev/null; then
        echo "env.sh: installing $fairseq; where it has no wheel, it compiles for minutes" >&2
        (
            # With CUDA_HOME set, its setup.py asks for files that its archive lacks.
            unset CUDA_HOME
            # The extensions that translation uses set -O3 themselves; the slow ones go unused.
            export CFLAGS="${CFLAGS:-} -O0 -g0 -DNDEBUG" CXXFLAGS="${CXXFLAGS:-} -O0 -g0 -DNDEBUG"
            _advaug_pip "$isolation" --no-deps --ignore-installed "$fairseq"
        ) || _advaug_fail "building $fairseq needs a C++ compiler and Python's headers" || return
    fi
    _advaug_pip -c "$pins" --no-build-isolation -e "${root}[test]"
}

_advaug_enter() {
    local root venv wanted
    if [[ ${ADVAUG_USE_ACTIVE_ENV:-0} == 1 ]]; then
        command -v fairseq-train >/dev/null ||
            _advaug_fail "ADVAUG_USE_ACTIVE_ENV=1, but fairseq-train is not on PATH;" \
                "activate an environment that has it, or unset the variable"
        return
    fi
    root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P) || return
    venv=${ADVAUG_VENV:-$root/.venv}

    if [[ ! -x $venv/bin/pip || ! -x $venv/bin/python ]]; then
        _advaug_create_venv "$venv" || return
    fi
    # shellcheck source=/dev/null
    source "$venv/bin/activate" || return
    [[ $VIRTUAL_ENV -ef $venv ]] ||
        _advaug_fail "$venv was made in another folder; delete it and run again" || return

    # Written last, so that an interrupted install is taken up again.
    wanted=$(cat "$root/setup.py" "$root/constraints.txt" | cksum)
    [[ -f $venv/installed && $(<"$venv/installed") == "$wanted" ]] && return
    _advaug_install "$root" "$venv" >&2 ||
        _advaug_fail "the install did not finish; run again to continue it" || return
    echo "$wanted" >"$venv/installed"
}

_advaug_enter
