"""The verdict on a sweep, or on any list of runs."""

from gradlab.config.commands import Compare
from gradlab.entry import run_command


def main(settings: Compare) -> None:
    from gradlab.sweeps.comparison import compare

    compare(settings)


if __name__ == "__main__":
    run_command("compare", Compare, main)
