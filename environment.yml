# conda-forge's prebuilt fairseq. Afterwards, in the activated environment:
#   pip install --no-deps -e .
name: fairseq-advaug
channels:
  - conda-forge
dependencies:
  - python=3.10
  - fairseq=0.12.3
  - pytorch>=2.6
  - sacrebleu>=2,<3
  - sacremoses
  - sentencepiece
  - jinja2
  - matplotlib-base>=3.7
  - filelock
  - pooch
  - tensorboardx
  - pytest
  - pytest-xdist
  - pip
  - pip:
      - babel
      - ftfy>=6
      - iso639-lang>=2.6
      - langcodes>=3.5.1
      - openpyxl>=3.1
      - protobuf
      - pycld2>=0.42
      - sentencex>=1
      - subword-nmt==0.3.8
      - ctranslate2
