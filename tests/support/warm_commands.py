"""Writes stand-ins for fairseq's commands into a folder, and serves them by forking.

A recipe starts a dozen commands, and each would spend seconds on the same imports.
"""

import atexit
import contextlib
import functools
import gc
import importlib
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path

import quick_hydra
from fairseq import options
from fairseq.dataclass.utils import convert_namespace_to_omegaconf

from fairseq_advaug.runner import executors

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
ENTRIES = {
    "fairseq-train": "fairseq_cli.train:cli_main",
    "fairseq-generate": "fairseq_cli.generate:cli_main",
    "fairseq-interactive": "fairseq_cli.interactive:cli_main",
    "fairseq-advaug": "fairseq_advaug.cli:main",
}
CLIENT = """#!{python} -S
import json, os, socket, sys
here = os.getcwd()
ours = [item for item in os.environ.items() if item[0].startswith("ADVAUG_")]
os.chdir(os.path.dirname(sys.argv[0]))
with socket.socket(socket.AF_UNIX) as server:
    server.connect("socket")
    socket.send_fds(server, [json.dumps([here, sys.argv, ours]).encode()], [0, 1, 2])
    sys.exit(int(server.recv(8) or 1))
"""


@functools.cache
def warm_path():
    """A PATH with the stand-ins. Their server lasts as long as this process."""
    folder = tempfile.mkdtemp()
    server = subprocess.Popen([sys.executable, __file__, folder], stdout=subprocess.PIPE)
    for last_step in (functools.partial(shutil.rmtree, folder), server.communicate, server.kill):
        atexit.register(last_step)  # They run in reverse.
    assert b"ready\n" in server.stdout  # Imports may print before it.
    return f"{folder}{os.pathsep}{os.environ['PATH']}"


def start_recipe(folder, name, *arguments, **variables):
    command = [EXAMPLES / f"{name}.sh", *map(str, arguments)]
    variables = {**os.environ, "ADVAUG_USE_ACTIVE_ENV": "1", "PATH": warm_path(), **variables}
    streams = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen(command, cwd=folder, env=variables, text=True, **streams)


def run_recipe(folder, name, *arguments, fails=False, **variables):
    process = start_recipe(folder, name, *arguments, **variables)
    stdout, stderr = process.communicate()
    assert (process.returncode != 0) == fails, stderr[-3000:]
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def entry(name):
    module, function = ENTRIES[name].split(":")
    return getattr(importlib.import_module(module), function)


def serve(client):
    message, streams, _, _ = socket.recv_fds(client, 1 << 16, 3)
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
    folder, sys.argv, variables = json.loads(message)
    os.environ.update(variables)
    os.chdir(folder)
    try:
        status = entry(Path(sys.argv[0]).name)()
    except SystemExit as stop:
        status = stop.code
    except Exception:
        traceback.print_exc()
        status = 1
    sys.stdout.flush()
    client.send(str(status or 0).encode())


def warm_up():
    """Does once what each forked process would do again."""
    for module in ("sacremoses", "sacrebleu.sacrebleu", "matplotlib.figure", "torch._dynamo"):
        importlib.import_module(module)
    for module in ("corpus.prepare", "inference.export", "inference.fairseq_engine"):
        importlib.import_module(f"fairseq_advaug.{module}")
    for name in ENTRIES:
        entry(name)
    quick_hydra.install()
    usual = "data --optimizer adam --lr-scheduler inverse_sqrt"
    for flags in (
        f"{usual} --arch advaug_transformer --task augmented_translation --criterion advaug",
        f"{usual} --arch transformer_lm --task language_modeling",
    ):
        parser = options.get_training_parser()
        convert_namespace_to_omegaconf(options.parse_args_and_arch(parser, flags.split()))
    parser = options.get_generation_parser()
    convert_namespace_to_omegaconf(options.parse_args_and_arch(parser, ["data"]))


def through_stand_in(command, stock=subprocess.run, **keywords):
    """For train-lm, which starts fairseq-train by its module."""
    if command[1:3] == ["-m", "fairseq_cli.train"]:
        command = [FOLDER / "fairseq-train", *command[3:]]
    return stock(command, **keywords)


if __name__ == "__main__":
    FOLDER = Path(sys.argv[1])
    os.chdir(FOLDER)  # A socket's path must be short.
    for name in ENTRIES:
        Path(name).write_text(CLIENT.format(python=sys.executable))
        Path(name).chmod(0o755)
    warm_up()
    executors.FORKING = "fork"
    gc.freeze()
    subprocess.run = through_stand_in
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("socket")
        listener.listen()
        print("ready", flush=True)
        while True:
            with listener.accept()[0] as connection:
                if os.fork() == 0:
                    serve(connection)
                    os._exit(0)
            with contextlib.suppress(ChildProcessError):
                while os.waitpid(-1, os.WNOHANG)[0]:  # Collects those that have ended.
                    pass
