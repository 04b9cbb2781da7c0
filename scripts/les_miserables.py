"""Print the characters of Les Misérables who meet, and how often, as an edge list.

The graph is Donald Knuth's, from The Stanford GraphBase (1993), as NetworkX ships it.
"""

import sys

import networkx as nx

if __name__ == "__main__":
    nx.to_pandas_edgelist(nx.les_miserables_graph()).to_csv(sys.stdout, index=False)
