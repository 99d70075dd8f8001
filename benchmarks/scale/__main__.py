import asyncio
import pkgutil
from importlib import import_module

import click

from benchmarks import scale

PARTS = [each.name for each in pkgutil.iter_modules(scale.__path__) if each.name != "__main__"]


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
def main(parts: tuple[str, ...]) -> None:
    print("| Work | Measured | Baseline | Result | Target |\n" + "| --- " * 5 + "|")
    for part in parts or PARTS:
        for row in asyncio.run(import_module(f"benchmarks.scale.{part}").rows()):
            print(f"| {' | '.join(row)} |", flush=True)


main()
