"""Printing Markdown tables."""

from itertools import chain


def print_table(title, columns, rows):
    print(f"\n### {title}\n")
    for row in chain([columns, ["---"] * len(columns)], rows):
        print("|", " | ".join(map(str, row)), "|", flush=True)
