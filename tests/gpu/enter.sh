# shellcheck shell=bash
# Source this file to enter a new environment in $scratch: the kit's wheels over the node's torch.

"$python" - "$root/tests/gpu/node.txt" <<'PYTHON' || exit
import sys
from importlib.metadata import distributions

if sys.version_info[:2] != (3, 12):
    sys.exit("gpu.sh: the kit's wheels are for Python 3.12; name one with PYTHON=...")
have = {each.name.lower().replace("_", "-") for each in distributions()}
with open(sys.argv[1]) as lines:
    missing = [name for name in map(str.strip, lines) if name[0] != "#" and name not in have]
if missing:
    sys.exit(f"gpu.sh: {sys.executable} lacks {', '.join(missing)}; name another with PYTHON=...")
PYTHON

"$python" -m venv --without-pip "$scratch/venv"
packages=$("$python" -c 'from importlib.metadata import distribution as d; print(d("torch").locate_file(""))')
source "$scratch/venv/bin/activate"
python - "$packages" <<'PYTHON'
import pathlib, sys, sysconfig
link = pathlib.Path(sysconfig.get_path("purelib"), "nodes-torch.pth")
link.write_text(f"import site; site.addsitedir({sys.argv[1]!a})\n")
PYTHON

python -m tarfile --filter data --extract "$kit/wheels.tar.xz" "$scratch/wheels"
# pip runs from its own wheel, since a node's Python may have none.
pip_wheel=("$scratch"/wheels/pip-*.whl)
offline=(--quiet --no-index --no-deps --no-compile --ignore-installed --disable-pip-version-check)
python "${pip_wheel[0]}/pip" install "${offline[@]}" "$scratch"/wheels/*.whl
PYTHONWARNINGS=ignore python -m pip install "${offline[@]}" --no-build-isolation -e "$root"

export ADVAUG_USE_ACTIVE_ENV=1 PYTHONUNBUFFERED=1
# Each job starts many processes, which then share what the first has compiled.
unset PYTHONDONTWRITEBYTECODE
export PYTHONPYCACHEPREFIX=$scratch/compiled
# Asking whether CUDA is there must not start it, or the benchmark could not fork.
export PYTORCH_NVML_BASED_CUDA_CHECK=1
