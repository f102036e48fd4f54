import re
from pathlib import Path

from setuptools import find_packages, setup

README = Path(__file__).with_name("README.md")
INIT = Path(__file__).with_name("fairseq_advaug") / "__init__.py"
VERSION = re.search(r'__version__ = "(.+)"', INIT.read_text(encoding="utf-8"))[1]
PRETRAINED_REQUIREMENTS = [  # This transformers does not exist for Python 3.10.
    "peft; python_version >= '3.11'",
    "transformers>=5.27; python_version >= '3.11'",
]
TEST_REQUIREMENTS = [
    *PRETRAINED_REQUIREMENTS,
    "ctranslate2",
    "optuna",
    "pytest>=8",
    "pytest-xdist>=3.8",
    "submitit",
    "tensorboardX",
]

setup(
    name="fairseq-advaug",
    version=VERSION,
    description="AdvAug and soft contextual augmentation for stock fairseq",
    long_description=README.read_text(encoding="utf-8") if README.exists() else "",
    long_description_content_type="text/markdown",
    python_requires=">=3.10",
    packages=find_packages(include=["fairseq_advaug", "fairseq_advaug.*"]),
    package_data={"fairseq_advaug.evaluation": ["report.html"]},
    install_requires=[
        # Upstream's last release cannot be imported on Python 3.11; see docs/install.md.
        "fairseq-fixed==0.12.3.1; python_version >= '3.11'",
        "fairseq>=0.12.2; python_version < '3.11'",
        "babel",
        "filelock",
        "ftfy>=6",
        "iso639-lang>=2.6",
        "jinja2",
        "langcodes>=3.5.1",
        "matplotlib>=3.7",
        "numpy>=1.22",
        "openpyxl>=3.1",
        "packaging",
        "pooch",
        "protobuf",
        "pycld2>=0.42",
        "pyyaml",
        "regex",
        "sacrebleu>=2,<3",  # We call two of its private methods.
        "sacremoses",
        "sentencepiece",
        "sentencex>=1",
        "subword-nmt>=0.3.8",
        "tabulate",
        "torch>=2.6",  # Before it, torch.load ran whatever a checkpoint asked for.
        "tqdm",
    ],
    extras_require={
        # It needs transformers 4, so it excludes that extra. Its torchmetrics needs pkg_resources.
        "comet": ["unbabel-comet>=2.2", "setuptools<81"],
        "ctranslate2": ["ctranslate2"],
        "slurm": ["submitit"],
        "transformers": PRETRAINED_REQUIREMENTS,
        "tune": ["optuna>=4"],
        "test": TEST_REQUIREMENTS,
        "dev": [*TEST_REQUIREMENTS, "import-linter", "mypy", "ruff"],
    },
    entry_points={"console_scripts": ["fairseq-advaug = fairseq_advaug.cli:main"]},
)
