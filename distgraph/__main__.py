import sys

from distgraph.cli._main import main

if __name__ == "__main__":
    sys.exit(main())
