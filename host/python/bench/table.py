"""Printing Markdown tables."""


def print_table(title, columns, rows):
    print(f"\n### {title}\n")
    for row in (columns, ["---"] * len(columns), *rows):
        print("|", " | ".join(map(str, row)), "|")
