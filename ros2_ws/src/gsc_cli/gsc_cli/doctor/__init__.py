"""The checks of `gsc doctor`."""

from dataclasses import dataclass
from typing import Literal

Level = Literal["ok", "warning", "failed"]


@dataclass(frozen=True)
class Finding:
    check: str
    level: Level
    found: str
    remedy: str = ""


def judge(check: str, good: bool, found: str, remedy: str, otherwise: Level = "failed") -> Finding:
    return Finding(check, "ok", found) if good else Finding(check, otherwise, found, remedy)
