import argparse
from pathlib import Path

from benchmarks import crossover, report, sections
from benchmarks.measuring import in_a_process


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks", description="Time jaxops beside plain JAX and other libraries."
    )
    parser.add_argument(
        "pattern",
        nargs="?",
        default="",
        help="run the rows that match this regex, such as crossover",
    )
    parser.add_argument("--rounds", type=int, default=15, help="turns for each contender")
    parser.add_argument("--chart", type=Path, help="draw the unchanged models; needs matplotlib")
    parser.add_argument(
        "--gpu",
        choices=["counts", "times"],
        help="compile larger work for an H100, or time it on the default device",
    )
    options = parser.parse_args(argv)
    if options.gpu:
        from benchmarks.gpu import h100, tables  # which need Flax and Optax

        if options.gpu == "counts" and not h100.IS_INSTALLED:
            parser.error('the compiler for an H100 is missing: pip install -e ".[h100]"')
        counted, timed = (
            tables.counted(options.pattern),
            tables.timed(options.pattern, options.rounds),
        )
        for text in counted if options.gpu == "counts" else timed:
            print(text, flush=True)
        return
    titles = [title for title in sections.SECTIONS if sections.matching(title, options.pattern)]
    has_crossover = bool(crossover.matching(options.pattern))
    if not (titles or has_crossover) or options.rounds < 1:
        parser.error(f"nothing to run: {len(titles)} sections match, for {options.rounds} rounds")

    print(report.heading(options.rounds), flush=True)
    for title in titles:  # apart, so that none meets another's heap or another library's threads
        picture = options.chart if title == sections.UNCHANGED else None
        arguments = title, options.pattern, options.rounds, picture
        print(in_a_process(sections.run, *arguments), flush=True)
    if has_crossover:
        print(in_a_process(crossover.run, options.pattern, options.rounds))


if __name__ == "__main__":
    main()
