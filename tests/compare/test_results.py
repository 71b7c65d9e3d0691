"""Test the intervals, the winners and the page on runs that are made up here."""

import json
from html.parser import HTMLParser

import numpy as np
import pytest

from gsc_compare.headlines import HEADLINES
from gsc_compare.report.formatting import format_verdict
from gsc_compare.report.page import render_page
from gsc_compare.results import summarize_runs
from gsc_compare.statistics import estimate_mean, estimate_proportion, rank_estimates
from gsc_compare.storage import Run
from gsc_compare.suites import SCENARIOS
from gsc_core.config.commands import SUITE_NAMES
from gsc_core.policy.inference import load_policy

STAIRS = "stairs/up/forward/17"


@pytest.fixture(scope="module")
def policies():
    return dict.fromkeys("ab", load_policy("default"))


def make_runs(policy, scenario, outcomes=("success",) * 4, **measures):
    """Return one run for each outcome. A measure rises by 0.001 with each seed."""
    runs = []
    for seed, outcome in enumerate(outcomes):
        values = {
            "success": float(outcome == "success"),
            "fall": float(outcome == "fell"),
            "success_without_contact": float(outcome == "success"),
            "body_contact": 0.0,
            **{key: value + 0.001 * seed for key, value in measures.items()},
        }
        runs.append(Run(policy, scenario, seed, outcome, None, 10.0, values))
    return runs


def make_interval(low, high):
    return {"value": (low + high) / 2, "low": low, "high": high, "n": 4}


def test_proportion_interval_matches_wilson_formula():
    estimate = estimate_proportion([1.0] * 20)
    assert (estimate["low"], estimate["high"]) == pytest.approx((20 / (20 + 1.96**2), 1), abs=1e-4)


def test_mean_interval_matches_t_table():
    estimate = estimate_mean([1.0, 2.0, 3.0])  # the 97.5% quantile for 2 degrees is 4.303
    assert estimate["high"] == pytest.approx(2 + 4.303 / 3**0.5, abs=1e-3)


def test_equal_policies_rarely_have_a_winner():
    rng, winner_count = np.random.default_rng(0), 0
    for _ in range(300):
        estimates = {name: estimate_mean(rng.normal(size=4).tolist()) for name in "ab"}
        winner_count += rank_estimates(estimates, "lower", "ab")[0] is not None
    assert winner_count < 0.05 * 300


@pytest.mark.parametrize(
    ("intervals", "better", "expected"),
    [
        ([(0, 1), (2, 3), (2.5, 4)], "lower", ("a", ["b", "c"])),
        ([(0, 1), (2, 3), (2.5, 4)], "higher", (None, ["a"])),
        ([(0, 1), (1, 2)], "lower", (None, [])),
        ([(0, 1)], "lower", (None, [])),
    ],
)
def test_winner_must_be_clear_of_every_other_interval(intervals, better, expected):
    estimates = {name: make_interval(*pair) for name, pair in zip("abc", intervals, strict=False)}
    assert rank_estimates(estimates, better, "abc") == expected


def test_single_run_has_no_winner():
    estimates = {"a": estimate_mean([0.1]), "b": estimate_mean([9.0])}
    assert rank_estimates(estimates, "lower", "ab") == (None, [])


def test_policy_that_stalls_does_not_win_by_never_falling(policies):
    runs = make_runs("a", STAIRS, ["stalled"] * 20)
    runs += make_runs("b", STAIRS, ["success", "fell"] * 10)
    measures = summarize_runs(policies, runs)["scenarios"][STAIRS]["measures"]
    assert measures["success"]["winner"] == "b"
    assert measures["fall"]["winner"] is None


@pytest.mark.parametrize(
    ("scenario", "limited", "winner"),
    [("gait/1.0", {}, "a"), ("gait/1.5", {"a": [1.2, 0.0, 0.0]}, None)],
)
def test_limited_policy_is_reported_and_cannot_win_a_cost(policies, scenario, limited, winner):
    runs = make_runs("a", scenario, tilt_rms=0.01) + make_runs("b", scenario, tilt_rms=0.1)
    result = summarize_runs(policies | {"a": load_policy("paper")}, runs)["scenarios"][scenario]
    assert result["limited_commands"] == limited
    assert result["measures"]["tilt_rms"]["limited"] == list(limited)
    assert result["measures"]["tilt_rms"]["winner"] == winner


def test_limited_policy_cannot_win_success(policies):
    runs = make_runs("a", "gait/1.5", success=True) + make_runs("b", "gait/1.5", success=False)
    results = summarize_runs(policies | {"a": load_policy("paper")}, runs)
    assert results["scenarios"]["gait/1.5"]["measures"]["success"]["winner"] is None


@pytest.mark.parametrize(
    ("scenario", "expected_verdict"),
    [(STAIRS, "a"), ("stops/limit-stop/forward", "not ranked")],
)
def test_verdict_is_not_ranked_if_every_command_is_limited(policies, scenario, expected_verdict):
    runs = make_runs("a", scenario) + make_runs("b", scenario, ["fell"] * 4)
    result = summarize_runs(policies, runs)["scenarios"][scenario]["measures"]["success"]
    assert format_verdict("success", result) == expected_verdict


def test_only_seeds_that_every_policy_finished_are_reported(policies):
    runs = make_runs("a", STAIRS) + make_runs("b", STAIRS)[:3] + make_runs("a", "gait/1.0")
    scenarios = summarize_runs(policies, runs)["scenarios"]
    assert list(scenarios) == [STAIRS]
    assert scenarios[STAIRS]["measures"]["success"]["estimates"]["a"]["n"] == 3


def test_worst_case_is_the_fall_where_the_other_policy_succeeds(policies):
    hard, stalled = "stairs/up/forward/23", "stairs/up/forward/8"
    runs = make_runs("a", hard, ["fell"] * 2) + make_runs("b", hard, ["fell"] * 2)
    runs += make_runs("a", stalled, ["stalled"] * 2) + make_runs("b", stalled)
    runs += make_runs("a", STAIRS, ["success", "fell"]) + make_runs("b", STAIRS)
    worst_case = summarize_runs(policies, runs)["policies"]["a"]["worst_case"]
    assert (worst_case["scenario"], worst_case["seed"]) == (STAIRS, 1)


def test_top_speed_is_the_largest_speed_reached(policies):
    runs = [
        run
        for name in HEADLINES["top_speed"].list_scenarios()
        for policy, top_m_s in (("a", 1.0), ("b", 2.0))
        for run in make_runs(policy, name, forward_velocity=top_m_s * (name == "gait/1.5"))
    ]
    headline = summarize_runs(policies, runs)["summary"]["top_speed"]
    assert headline["estimates"]["b"]["value"] == pytest.approx(2.0015)
    assert headline["winner"] == "b"


def test_option_names_every_suite():
    assert tuple(dict.fromkeys(s.suite for s in SCENARIOS.values())) == SUITE_NAMES


class PageParser(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(page)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)

    def handle_data(self, data):
        self.texts.append(data)


def test_page_has_every_headline_and_escapes_policy_names(policies, tmp_path):
    name = "</script><marquee>$title & co"
    runs = [
        run
        for scenario in SCENARIOS
        for policy, outcome in ((name, "success"), ("b", "fell"))
        for run in make_runs(policy, scenario, [outcome] * 2, cost_of_transport=0.5)
    ]
    results = summarize_runs(dict.fromkeys((name, "b"), policies["a"]), runs)
    page = PageParser(render_page(results, tmp_path))
    assert "marquee" not in page.tags
    assert name in page.texts
    assert {h.label for h in HEADLINES.values()} <= {text.strip() for text in page.texts}
    figures = json.loads(next(t for t in page.texts if t.startswith('{"figures"')))["figures"]
    assert figures[0]["data"][0]["name"] == "&lt;/script&gt;&lt;marquee&gt;$title &amp; co"
