"""Small readers of the files that esr asr and its peers write."""

import collections
import re

import numpy as np
import pandas as pd

LETTERS = "ARNDCQEGHILKMFPSTWYV"
Node = collections.namedtuple("Node", "name tips length children comment")


def read_newick(text):
    """The nodes in postorder."""
    tokens = re.findall(r"'(?:[^']|'')*'|\[[^]]*\]|[(),;]|:\s*[^,();\s]+|[^(),:;[\s]+", text)
    nodes, levels, below = [], [[]], []
    name, length, comment = "", None, ""
    for token in tokens:
        if token == "(":
            levels.append([])
        elif token in ",);":
            tips = frozenset().union(*(child.tips for child in below)) if below else frozenset([name])
            nodes.append(Node(name, tips, length, below, comment))
            levels[-1].append(nodes[-1])
            below = levels.pop() if token == ")" else []
            name, length, comment = "", None, ""
        elif token[0] == ":":
            length = float(token[1:])
        elif token[0] == "[":
            comment = token
        else:
            name = token[1:-1].replace("''", "'") if token[0] == "'" else token
    return nodes


def forks(nodes):
    """Each internal node's name, by the way in which it parts the tips: the same under any root."""
    everything = nodes[-1].tips
    return {
        frozenset([child.tips for child in node.children] + [everything - node.tips])
        - {frozenset()}: node.name
        for node in nodes
        if node.children
    }


def read_fasta(path):
    records = (record.split("\n", 1) for record in ("\n" + path.read_text()).split("\n>")[1:])
    return {header.split(" length=")[0]: body.replace("\n", "") for header, body in records}


def write_fasta(path, rows):
    path.write_text("".join(f">{name}\n{row}\n" for name, row in rows.items()))
    return path


def read_state(path):
    """Each node's columns by 20."""
    table = pd.read_csv(path, sep="\t", comment="#", dtype={"Node": str})
    assert list(table.columns) == ["Node", "Site", "State"] + [f"p_{letter}" for letter in LETTERS]
    return {name: np.asarray(rows.iloc[:, 3:]) for name, rows in table.groupby("Node")}
