import sys

from fairseq_advaug.cli import main

if __name__ == "__main__":
    sys.exit(main())
