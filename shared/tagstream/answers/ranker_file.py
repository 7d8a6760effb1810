"""A ranker as a small JSON file."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, ValidationError

from tagstream.answers.ranker import Ranker
from tagstream.errors import InvalidInput

SHIPPED = Path(__file__).with_name("data") / "ranker.json"

_Weight = Annotated[float, Field(ge=-1e6, le=1e6)]


class _Stored(BaseModel):
    format: Literal[1]  # changes when a feature's meaning does
    threshold: Annotated[float, Field(ge=0, le=1)]
    calibration: tuple[_Weight, _Weight]
    weights: dict[str, _Weight]


def load_ranker(path: Path = SHIPPED) -> Ranker:
    try:
        stored = _Stored.model_validate_json(path.read_bytes())
    except OSError as error:
        raise InvalidInput(f"cannot read {path}: {error.strerror}") from error
    except ValidationError as error:
        raise InvalidInput(
            f"{path} is not an answer model of this version: `tagstream train-answers` makes one"
        ) from error
    return Ranker(stored.weights, stored.threshold, stored.calibration)


def save_ranker(ranker: Ranker, path: Path) -> None:
    """Replaces the file in one step, so a failure leaves the old model whole."""
    slope, intercept = ranker.calibration
    stored = _Stored(
        format=1,
        threshold=round(ranker.threshold, 4),
        calibration=(round(slope, 4), round(intercept, 4)),
        weights={name: round(weight, 4) for name, weight in sorted(ranker.weights.items())},
    )
    draft = path.with_name(f".{path.name}.partial")
    try:
        draft.write_text(stored.model_dump_json(indent=1) + "\n", encoding="utf-8")
        draft.replace(path)
    except OSError as error:
        raise InvalidInput(f"cannot write {path}: {error.strerror}") from error
