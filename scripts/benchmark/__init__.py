"""One harness that times distgraph and its peers. `python -m scripts.benchmark --help`."""
