"""Render a comparison as one HTML page, escaping the policies' names."""

import base64
from collections.abc import Iterable, Iterator
from html import escape
from itertools import groupby
from pathlib import Path

from gsc_analysis.report.charts import Figure
from gsc_analysis.report.document import (
    CHART_SCRIPT,
    read_resource,
    render_document,
    render_legend,
    render_plot,
)
from gsc_compare.report.charts import build_charts, get_policy_colours
from gsc_compare.report.formatting import format_estimate, format_verdict, get_suite
from gsc_compare.results import ComparisonResults, MeasureResult, ScenarioResult
from gsc_compare.suites import SCENARIOS
from gsc_core.metrics.definitions import METRICS

_SUITE_DESCRIPTIONS = {
    "gait": "Flat ground, measured for 4 s after 3 s. The plots omit commands that were limited.",
    "rough": "8 s at 0.9 m/s on a random field.",
    "stairs": "Eight steps with vertical risers and 0.3 m treads, at 0.6 m/s.",
    "stops": "A run on stairs or a slope succeeds only if the robot reaches its stop. "
    "Runs at the limit use each policy's own command range, on ±6 cm. When the policy is killed, "
    "a standby session stops an adaptive policy's robot, and the CPG alone stops any other.",
    "pushes": "A sideways force for 0.1 s, given as the change of velocity that it is worth.",
    "slopes": "A ramp that is 3 m long, at 0.6 m/s.",
    "flaws": "15 s at 0.8 m/s with a zero yaw command.",
}
_RULE = (
    "Small figures are 95% intervals. Green is the winner, whose interval is clear of every other. "
    "Red is beaten by at least one policy. † marks a command that was limited to the policy's "
    "range; such a policy beats nobody, except on top speed. A policy that succeeded less often "
    "than another cannot win a measure where lower is better."
)
_FOOTER = "results.json holds every run. All results are simulated."


def render_page(results: ComparisonResults, directory: Path) -> str:
    """Return the page, with the videos in `directory` embedded."""
    figures: list[Figure] = []
    suites = {
        suite: {name: results["scenarios"][name] for name in names}
        for suite, names in groupby(results["scenarios"], lambda name: SCENARIOS[name].suite)
    }
    parts = [*_render_introduction(results, suites), *_render_summary(results)]
    for suite, scenarios in suites.items():
        parts += _render_suite(results, suite, scenarios.values(), figures)
    parts += _render_worst_cases(results, directory)
    style = read_resource("page.css", "gsc_compare.report")
    title = f"Comparison of {', '.join(results['policies'])}"
    return render_document(
        title, "\n".join(parts), _FOOTER, {"figures": figures}, CHART_SCRIPT, style
    )


def _render_introduction(results: ComparisonResults, suites: Iterable[str]) -> Iterator[str]:
    scenarios = results["scenarios"].values()
    runs = [run for scenario in scenarios for run in scenario["runs"]]
    seeds = [run["seed"] for run in runs]
    robot_text = "the robot file that results.json lists" if results["robot"] else "4 ms of delay"
    yield (
        f"<h1>Policy comparison</h1><p>{len(runs):,} runs in {len(scenarios)} scenarios, with "
        f"seeds {min(seeds)} to {max(seeds)} for every policy. The whole deployed stack runs on "
        "a simulated Go2 with Unitree's physics settings, noisy sensors and "
        f"{robot_text}.</p>"
        '<div class="columns">'
    )
    headlines = results["summary"].values()
    for name, colour in get_policy_colours(results).items():
        policy = results["policies"][name]
        win_count = sum(headline["winner"] == name for headline in headlines)
        loss_count = sum(name in headline["beaten"] for headline in headlines)
        limits = zip(
            ("vx", "vy", "yaw"), policy["command_low"], policy["command_high"], strict=True
        )
        yield (
            f'<div class="card" style="--key:{colour}"><h3>{escape(name)}</h3>'
            f"Wins {win_count} and is beaten in {loss_count} of {len(headlines)} summary rows<br>"
            f"<i>{', '.join(f'{axis} {low:g} to {high:g}' for axis, low, high in limits)}"
            f" · {policy['digest'][:8]}</i></div>"
        )
    links = "".join(f'<a href="#{suite}">{suite.title()}</a>' for suite in suites)
    yield f'</div><nav>{links}<a href="#worst">Worst cases</a></nav>'


def _render_summary(results: ComparisonResults) -> Iterator[str]:
    yield f'<h2>Summary</h2><p class="note">{_RULE}</p>{_render_table_start(results)}'
    for suite, headlines in groupby(results["summary"].values(), get_suite):
        for index, headline in enumerate(headlines):
            heading = suite.title() * (index == 0)
            yield _render_row(heading, headline["label"], headline["measure"], headline)
    yield "</table></div>"


def _render_suite(
    results: ComparisonResults,
    suite: str,
    scenarios: Iterable[ScenarioResult],
    figures: list[Figure],
) -> Iterator[str]:
    yield f'<h2 id="{suite}">{suite.title()}</h2><p class="note">{_SUITE_DESCRIPTIONS[suite]}</p>'
    plots = [render_plot(figures, c, c.figure, "", "plot") for c in build_charts(results, suite)]
    if plots:
        legend = render_legend(get_policy_colours(results).items())
        yield f'<div class="columns">{"".join(plots)}</div><p class="note">{legend}</p>'
    else:
        yield _render_table_start(results)
        for index, scenario in enumerate(scenarios):
            yield _render_row(
                "Success" * (index == 0),
                scenario["label"],
                "success",
                scenario["measures"]["success"],
            )
        yield "</table></div>"
    yield "<details><summary>Every measure of every scenario</summary>"
    yield _render_table_start(results)
    for scenario in scenarios:
        for index, (key, result) in enumerate(scenario["measures"].items()):
            if any(estimate["n"] for estimate in result["estimates"].values()):
                heading = scenario["label"] * (index == 0)
                yield _render_row(heading, METRICS[key].label, key, result)
        yield from _render_notes(scenario, list(results["policies"]))
    yield "</table></div></details>"


def _render_table_start(results: ComparisonResults) -> str:
    names = "".join(
        f"<th>{render_legend([entry])}</th>" for entry in get_policy_colours(results).items()
    )
    header = f"<tr><th></th><th></th>{names}<th>Winner</th></tr>"
    return f'<div class="scroll"><table class="results">{header}'


def _render_row(heading: str, label: str, key: str, result: MeasureResult) -> str:
    unit = f"<i>({METRICS[key].unit})</i>" * bool(METRICS[key].unit)
    cells = [f"<th>{escape(heading)}</th><td>{escape(label)} {unit}</td>"]
    for name, estimate in result["estimates"].items():
        value, interval = format_estimate(key, estimate)
        value = (value or "none") + "†" * (name in result["limited"])
        rank = "winner" if name == result["winner"] else "beaten" * (name in result["beaten"])
        cells.append(f'<td class="value {rank}"><span>{value}</span><i>{interval}</i></td>')
    tag = "i" if result["winner"] is None else "b"
    cells.append(f"<td><{tag}>{escape(format_verdict(key, result))}</{tag}></td>")
    return f'<tr class="{"first" * bool(heading)}">{"".join(cells)}</tr>'


def _render_notes(scenario: ScenarioResult, policies: list[str]) -> Iterator[str]:
    """Yield a row for the limited commands and one for the supervisor's faults, if any."""
    limits = {
        name: " ".join(f"{value:g}" for value in command)
        for name, command in scenario["limited_commands"].items()
    }
    faults = {}
    for name in policies:
        names = [run["fault"] for run in scenario["runs"] if run["policy"] == name and run["fault"]]
        faults[name] = ", ".join(f"{names.count(fault)} {fault}" for fault in sorted(set(names)))
    for label, notes in (("Command limited to", limits), ("Faults", faults)):
        if any(notes.values()):
            cells = "".join(f"<td><i>{escape(notes.get(name, ''))}</i></td>" for name in policies)
            yield f"<tr><th></th><td>{label}</td>{cells}<td></td></tr>"


def _render_worst_cases(results: ComparisonResults, directory: Path) -> Iterator[str]:
    yield (
        '<h2 id="worst">Worst cases</h2><p class="note">The failure in the scenario where the '
        'other policies do best. <code>--video</code> renders it.</p><div class="columns">'
    )
    for name, colour in get_policy_colours(results).items():
        worst_case = results["policies"][name]["worst_case"]
        label = results["scenarios"][worst_case["scenario"]]["label"]
        yield (
            f'<div class="card" style="--key:{colour}"><h3>{escape(name)}</h3>'
            f"{escape(label)}<br><i>seed {worst_case['seed']}: {worst_case['outcome']}</i>"
        )
        if video := worst_case["video"]:
            data = base64.b64encode((directory / video).read_bytes()).decode()
            yield f'<video controls muted src="data:video/mp4;base64,{data}"></video>'
        yield "</div>"
    yield "</div>"
