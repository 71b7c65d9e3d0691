"""Summarise the finished runs as the contents of results.json."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from statistics import fmean
from typing import Any, TypedDict

from gsc_compare.headlines import HEADLINES
from gsc_compare.robot_setup import NOMINAL_SETUP, RobotSetup
from gsc_compare.statistics import (
    Direction,
    Estimate,
    estimate_mean,
    estimate_proportion,
    rank_estimates,
)
from gsc_compare.storage import Run
from gsc_compare.suites import SCENARIOS
from gsc_compare.trial import get_limited_command
from gsc_core import __version__
from gsc_core.policy.inference import Policy
from gsc_core.system.versioning import CURRENT_VERSIONS, StoredFormat

PROPORTIONS = ("success", "success_without_contact", "fall", "body_contact")
TOP_SPEED = "top_speed_m_s"
# Failing early cannot improve these. Every other ranked measure is a cost.
_ACHIEVEMENTS = ("success", "success_without_contact", TOP_SPEED)
_UNRANKED = ("forward_velocity", "lift_m")

type RunsByPolicy = dict[str, list[Run]]


class MeasureResult(TypedDict):
    """One measure of every policy."""

    better: Direction | None
    estimates: dict[str, Estimate]  # by policy
    winner: str | None
    beaten: list[str]
    limited: list[str]  # the policies whose command was limited


class HeadlineResult(MeasureResult):
    label: str
    measure: str
    scenarios: list[str]


class ScenarioResult(TypedDict):
    label: str
    terrain: str
    command: list[float]
    limited_commands: dict[str, list[float]]  # of each policy whose range excludes `command`
    measures: dict[str, MeasureResult]
    runs: list[dict[str, Any]]


class WorstCase(TypedDict):
    scenario: str
    seed: int
    outcome: str
    video: str | None  # relative to the output directory


class PolicyResult(TypedDict):
    digest: str
    command_low: list[float]
    command_high: list[float]
    worst_case: WorstCase


class ComparisonResults(TypedDict):
    """The contents of results.json; see docs/comparing.md."""

    format: int
    gsc_version: str
    robot: dict[str, Any] | None
    policies: dict[str, PolicyResult]
    summary: dict[str, HeadlineResult]
    scenarios: dict[str, ScenarioResult]


def summarize_runs(
    policies: Mapping[str, Policy], runs: Sequence[Run], setup: RobotSetup = NOMINAL_SETUP
) -> ComparisonResults:
    """Summarise those of `runs` whose scenario and seed every policy has finished."""
    grouped = _group_paired_runs(list(policies), runs)
    scenarios = {name: _summarize_scenario(name, policies, grouped[name]) for name in grouped}
    summary: dict[str, HeadlineResult] = {}
    for key, headline in HEADLINES.items():
        if set(names := headline.list_scenarios()) <= grouped.keys():
            pooled = {p: [run for name in names for run in grouped[name][p]] for p in policies}
            limited = {p for name in names for p in scenarios[name]["limited_commands"]}
            summary[key] = {
                "label": headline.label,
                "measure": headline.measure,
                "scenarios": names,
                **_summarize_measure(headline.measure, pooled, limited),
            }
    return {
        "format": CURRENT_VERSIONS[StoredFormat.COMPARISON],
        "gsc_version": __version__,
        "robot": setup.to_json_data(),
        "policies": {
            name: {
                "digest": policy.digest,
                "command_low": list(policy.info.commands.low),
                "command_high": list(policy.info.commands.high),
                "worst_case": _find_worst_case(name, grouped),
            }
            for name, policy in policies.items()
        },
        "summary": summary,
        "scenarios": scenarios,
    }


def _group_paired_runs(policy_names: list[str], runs: Sequence[Run]) -> dict[str, RunsByPolicy]:
    cells: defaultdict[str, defaultdict[int, dict[str, Run]]] = defaultdict(
        lambda: defaultdict(dict)
    )
    for run in sorted(runs, key=lambda run: run.seed):
        cells[run.scenario][run.seed][run.policy] = run
    grouped = {}
    for name in SCENARIOS:
        if paired := [cell for cell in cells[name].values() if cell.keys() >= set(policy_names)]:
            grouped[name] = {policy: [cell[policy] for cell in paired] for policy in policy_names}
    return grouped


def _summarize_scenario(
    name: str, policies: Mapping[str, Policy], runs: RunsByPolicy
) -> ScenarioResult:
    scenario = SCENARIOS[name]
    limited = {
        policy_name: list(command)
        for policy_name, policy in policies.items()
        if (command := get_limited_command(policy, scenario.command)) != scenario.command
    }
    keys = ("success", "fall", *scenario.measure_keys)
    return {
        "label": scenario.label,
        "terrain": scenario.terrain,
        "command": list(scenario.command),
        "limited_commands": limited,
        "measures": {key: _summarize_measure(key, runs, set(limited)) for key in keys},
        "runs": [asdict(run) for policy_runs in runs.values() for run in policy_runs],
    }


def _summarize_measure(key: str, runs: RunsByPolicy, limited: set[str]) -> MeasureResult:
    estimates = {policy: _estimate_measure(key, runs[policy]) for policy in runs}
    result = MeasureResult(
        better=None, estimates=estimates, winner=None, beaten=[], limited=sorted(limited)
    )
    if key in _UNRANKED:
        return result
    better: Direction = "higher" if key in _ACHIEVEMENTS else "lower"
    # A limited command makes a scenario easier, but it cannot raise the top speed.
    eligible = set(runs) if key == TOP_SPEED else set(runs) - limited
    if better == "lower":
        rates = {policy: _compute_success_rate(runs[policy]) for policy in eligible}
        eligible = {policy for policy in eligible if rates[policy] == max(rates.values())}
    result["better"] = better
    result["winner"], result["beaten"] = rank_estimates(estimates, better, eligible)
    return result


def _estimate_measure(key: str, runs: list[Run]) -> Estimate:
    """Pool proportions over all `runs`; reduce any other measure to one value for each seed."""
    source_key, reduce = ("forward_velocity", max) if key == TOP_SPEED else (key, fmean)
    values_by_seed = defaultdict(list)
    for run in runs:
        if (value := run.measures.get(source_key)) is not None:
            values_by_seed[run.seed].append(value)
    if key in PROPORTIONS:
        return estimate_proportion([v for values in values_by_seed.values() for v in values])
    return estimate_mean([reduce(values) for values in values_by_seed.values()])


def _compute_success_rate(runs: list[Run]) -> float:
    return fmean(run.outcome == "success" for run in runs)


def _find_worst_case(policy: str, grouped: dict[str, RunsByPolicy]) -> WorstCase:
    """Prefer a fall, then another failure, then the scenario in which the others do best."""

    def get_severity(run: Run) -> tuple[float, ...]:
        rates = {p: _compute_success_rate(runs) for p, runs in grouped[run.scenario].items()}
        own_rate = rates.pop(policy)
        return (
            run.outcome == "fell",
            run.outcome != "success",
            sum(rates.values()),
            -own_rate,
            run.measures.get("body_contact") or 0.0,
            run.measures.get("tracking_rmse") or 0.0,
        )

    worst = max((run for runs in grouped.values() for run in runs[policy]), key=get_severity)
    return {"scenario": worst.scenario, "seed": worst.seed, "outcome": worst.outcome, "video": None}
