"""The subcommands and their options. Each imports what it needs, so that --help is quick."""

import sys
import time
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from marginmix import __version__
from marginmix.cli import display

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

DataFile = Annotated[Path, Argument(metavar="FILE", help="Delimited or LIBSVM, gzipped or not.")]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file written by train or mm.save.")]
Target = Annotated[
    str | None, Option(metavar="COLUMN", help="The label: a name, a number from 1, first or last.")
]
Priors = Annotated[
    list[str] | None,
    Option(
        "--prior", metavar="CLASS=SHARE", help="A class's frequency in FILE; give one for each."
    ),
]
MaxError = Annotated[
    float | None,
    Option(metavar="RATE", help="Abstain, so that about this share of answers is wrong."),
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]


def _show_version(wanted: bool) -> None:
    if wanted:
        print("marginmix", __version__)
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Multiclass support vector machines with probabilities you can trust.

    \b
      marginmix train soil.csv -o soil.mmx
      marginmix predict soil.mmx new.csv > predictions.csv
      marginmix evaluate soil.mmx test.csv
    """


@app.command()
def train(
    file: DataFile,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The file to write.")],
    target: Target = None,
    groups: Annotated[
        str | None, Option(metavar="COLUMN", help="Keep rows of one group in one calibration fold.")
    ] = None,
    ignore: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="A column to leave out; may be repeated.")
    ] = None,
    C: Annotated[
        float | None, Option("-C", "--C", help="The cost of a violation. Tuned if not given.")
    ] = None,
    gamma: Annotated[
        str | None, Option(help="A number, variance, scale or auto. Tuned if not given.")
    ] = None,
    kernel: Annotated[str, Option(help="rbf, linear, poly or sigmoid.")] = "rbf",
    degree: Annotated[int, Option(help="Of the polynomial kernel.")] = 3,
    coef0: Annotated[float, Option(help="The constant in the poly and sigmoid kernels.")] = 0.0,
    balanced: Annotated[bool, Option("--balanced", help="Weight all classes alike.")] = False,
    scale: Annotated[bool, Option(help="Standardise the features, inside the model.")] = True,
    code: Annotated[str, Option(help="ovo, ovr, complete, ordinal, dense or sparse.")] = "ovo",
    decoder: Annotated[
        str, Option(help="How machines combine, such as price or product.")
    ] = "auto",
    calibration: Annotated[str, Option(help="joint, independent, paper or none.")] = "joint",
    cv: Annotated[int, Option(help="The number of calibration folds.")] = 5,
    tol: Annotated[float, Option(help="The KKT gap at which a machine is solved.")] = 1e-3,
    max_iter: Annotated[int, Option(help="The most steps for a machine; -1 is generous.")] = -1,
    cache_size: Annotated[float, Option(help="Megabytes of kernel values to keep.")] = 200,
    jobs: Annotated[int | None, Option(help="The number of threads. All cores by default.")] = None,
    seed: Annotated[int, Option(min=0, help="Draws the folds.")] = 0,
    verbose: Annotated[
        bool | None, Option("--verbose/--quiet", help="Show progress. On at a terminal.")
    ] = None,
) -> None:
    """Fit a model to FILE and save it."""
    from marginmix.io.model_file import save
    from marginmix.io.reading import read
    from marginmix.jobs import models, training

    training.check_output(output, source=file)
    data = read(file, target, groups=groups, ignore=ignore or ())
    display.dataset(file, data)
    began = time.perf_counter()
    model = training.train(
        data,
        C=C,
        gamma=gamma,
        scale=scale,
        kernel=kernel,
        degree=degree,
        coef0=coef0,
        class_weight="balanced" if balanced else None,
        code=code,
        decoder=decoder,
        calibration=None if calibration.casefold() == "none" else calibration,
        cv=cv,
        tol=tol,
        max_iter=max_iter,
        cache_size=cache_size,
        n_jobs=jobs,
        random_state=seed,
        verbose=sys.stderr.isatty() if verbose is None else verbose,
    )
    seconds = time.perf_counter() - began
    save(model, output)
    display.facts(models.describe(model) | {"seconds": round(seconds, 2), "saved to": str(output)})


@app.command()
def predict(
    model: ModelFile,
    file: DataFile,
    target: Target = None,
    max_error: MaxError = None,
    priors: Priors = None,
    novelty: Annotated[
        bool, Option("--novelty", help="Add a column that is above 1 for unfamiliar rows.")
    ] = False,
) -> None:
    """Write each row's class and probabilities, as CSV on standard output."""
    job = _open(model, file, target, priors, labels=False)
    display.csv_table(job.predictions(max_error, novelty))


@app.command()
def evaluate(
    model: ModelFile,
    file: DataFile,
    target: Target = None,
    max_error: MaxError = None,
    priors: Priors = None,
    as_json: Json = False,
) -> None:
    """Score a model on a file with labels."""
    display.facts(_open(model, file, target, priors, labels=True).evaluation(max_error), as_json)


@app.command()
def info(model: ModelFile, as_json: Json = False) -> None:
    """Describe a model."""
    from marginmix.io.model_file import load
    from marginmix.jobs.models import describe

    display.facts(describe(load(model)), as_json)


@app.command()
def demo() -> None:
    """Train on scikit-learn's digits, beside scikit-learn."""
    from marginmix.cli.demo import run_demo

    run_demo()


def _open(
    model: Path, file: Path, target: str | None, priors: list[str] | None, labels: bool
) -> Any:
    from marginmix.jobs.application import Application

    job = Application(model, file, target, priors or [], labels)
    for note in job.data.notes:
        print(f"marginmix: {file}: {note}", file=sys.stderr)
    return job
