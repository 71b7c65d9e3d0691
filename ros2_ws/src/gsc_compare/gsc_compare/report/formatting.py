"""Format results as plain text, for the page and for the terminal."""

from gsc_compare.results import (
    PROPORTIONS,
    TOP_SPEED,
    ComparisonResults,
    HeadlineResult,
    MeasureResult,
)
from gsc_compare.statistics import Estimate
from gsc_core.metrics.definitions import METRICS


def format_estimate(key: str, estimate: Estimate) -> tuple[str, str]:
    """Return the value and the interval of the measure `key`; either can be empty."""
    value, low, high, n = estimate["value"], estimate["low"], estimate["high"], estimate["n"]
    if value is None:
        return "", ""
    format_value = METRICS[key].format_value
    text = f"{round(value * n)}/{n}" if key in PROPORTIONS else format_value(value)
    if low is None or high is None:
        return text, ""
    return text, f"{format_value(low)} to {format_value(high)}"


def format_verdict(key: str, result: MeasureResult) -> str:
    """Return the winner of the measure `key`, or else the unbeaten policies if any is beaten."""
    if result["winner"] is not None:
        return result["winner"]
    if not result["better"] or len(result["estimates"]) < 2:
        return ""
    if not result["beaten"]:
        are_all_limited = len(result["limited"]) == len(result["estimates"])
        return "not ranked" if are_all_limited and key != TOP_SPEED else "undecided"
    unbeaten = [
        name
        for name, estimate in result["estimates"].items()
        if name not in result["beaten"] and estimate["value"] is not None
    ]
    return " or ".join(unbeaten)


def get_suite(headline: HeadlineResult) -> str:
    return headline["scenarios"][0].partition("/")[0]


def format_summary_lines(results: ComparisonResults) -> list[str]:
    """Return the summary table as aligned lines."""
    rows = [["", *results["policies"], "winner"]]
    for headline in results["summary"].values():
        key, unit = headline["measure"], METRICS[headline["measure"]].unit
        label = f"{get_suite(headline)}: {headline['label']}{f' ({unit})' * bool(unit)}"
        values = (format_estimate(key, e)[0] or "-" for e in headline["estimates"].values())
        rows.append([label, *values, format_verdict(key, headline)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
