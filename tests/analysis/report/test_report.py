"""Test the HTML report in a browser, and the handling of its output directory."""

import html
import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from synthetic_bags import Gait, make_lowstates, make_message, make_ticks, write_mcap

from gsc_analysis.report import bag_report
from gsc_benchmarks import analyze as benchmark
from gsc_cli.main import run
from gsc_core.supervisor.fault_codes import FaultCode
from gsc_core.system.errors import InputError, RunError

INJECTION_TEXT = "=1+1</script><img src=x onerror=document.title='run'><a href='#x'>$title\x1b[2J"

# This script zooms the page as a user would, and writes its observations into the document.
_PROBE_SCRIPT = """<script type="module">
const observed = { errors: [] };
const queryAll = (selector) => [...document.querySelectorAll(selector)];
addEventListener("error", (event) => observed.errors.push(event.message));
addEventListener("unhandledrejection", (event) => observed.errors.push(String(event.reason)));
const section = queryAll("section").at(-1), plots = [...section.querySelectorAll(".timed")];
const getTitle = (plot) => plot.parentNode.querySelector("b").textContent;
const waitForPlots = async (view) => {
  while (queryAll("section:not([data-shown])").length || (view && section.dataset.shown != view))
    await new Promise((resume) => setTimeout(resume, 20));
  return Object.fromEntries(plots.map((plot) => [getTitle(plot), {
    view: [...plot.layout.xaxis.range],
    lines: Object.fromEntries(
      plot.data.filter((t) => t.name && t.x).map((t) => [t.name, [[...t.x], [...t.y]]])),
  }]));
};
observed.full = await waitForPlots();
observed.blank = queryAll("[data-figure]")
  .filter((plot) => !plot.querySelector(".trace path")).map(getTitle);
observed.labels = queryAll("svg text").map((text) => text.textContent);
observed.foreign = queryAll("main img, main a:not([href^='#bag-'])").length;
observed.links = queryAll("main a")
  .map((link) => [link.textContent, queryAll(link.hash)[0].textContent]);
observed.flags = Object.fromEntries([...queryAll("section:first-of-type .timed"), plots[0]]
  .map((plot) => [getTitle(plot),
  [...plot.querySelectorAll(".annotation-text-g")].map((flag) => {
    const { left, right } = flag.getBoundingClientRect();
    return [flag.textContent, left, right];
  })]));
Plotly.relayout(plots[1], { "xaxis.range[0]": 5, "xaxis.range[1]": 6 });
observed.close = await waitForPlots("5,6");
section.querySelector("button").click();
observed.again = await waitForPlots(`0,${Number(section.dataset.seconds)}`);
observed.fetched = performance.getEntriesByType("resource").length;
observed.title = document.title;
document.body.textContent = `SEEN${JSON.stringify(observed)}SEEN`;
</script>"""


@pytest.fixture
def page_probe(tmp_path):
    if not (browser := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")

    def probe_page(output_directory):
        page = tmp_path / "alone.html"
        page.write_text((output_directory / "report.html").read_text() + _PROBE_SCRIPT)
        offline = ["--host-resolver-rules=MAP * ~NOTFOUND", "--disable-background-networking"]
        flags = ["--headless", "--no-sandbox", f"--user-data-dir={tmp_path}/user"]
        flags += ["--disable-gpu", "--disable-gpu-compositing", "--disable-software-rasterizer"]
        arguments = [
            browser,
            *flags,
            *offline,
            "--virtual-time-budget=60000",
            "--dump-dom",
            page.as_uri(),
        ]
        dom = subprocess.run(
            arguments, capture_output=True, text=True, timeout=300, check=True
        ).stdout
        observed = json.loads(html.unescape(re.search(r"<body>SEEN(.*)SEEN", dom, re.DOTALL)[1]))
        assert observed["errors"] == []
        assert observed["blank"] == []
        assert observed["fetched"] == 0
        assert observed["foreign"] == 0
        return observed

    return probe_page


@pytest.fixture
def injection_bag(tmp_path, trot_ticks):
    state = make_message(
        "/gsc/state", "SupervisorState", 1.0, fault=INJECTION_TEXT, explanation=INJECTION_TEXT
    )
    run_info = make_message(
        "/gsc/run",
        "RunInfo",
        format=1,
        version=INJECTION_TEXT,
        parameters=INJECTION_TEXT,
        policy=INJECTION_TEXT,
    )
    messages = [run_info, *trot_ticks, state, state._replace(topic=INJECTION_TEXT)]
    return write_mcap(tmp_path / "<a href='#x'><img src=x>.mcap", messages)


def test_page_renders_offline_and_synchronizes_zoom(analyze, page_probe, recorded_run):
    analyze(recorded_run.directory)
    observed = page_probe(analyze.output_directory)
    expected_titles = {
        "Gait diagram",
        "Modal states, rad",
        "Phase corrections, rad",
        "Total load, N",
        "Tilt",
        "Calf position, rad",
        "Calf temperature, °C",
    }
    assert expected_titles <= observed["full"].keys()
    assert {tuple(plot["view"]) for plot in observed["close"].values()} == {(5, 6)}
    assert observed["again"] == observed["full"]

    table = pd.read_parquet(analyze.output_directory / "ticks.parquet")
    means = table.groupby(table.tick // 5)[["time_s", "phase_correction_rad_RL"]].mean()
    time_s, drawn_rad = observed["full"]["Phase corrections, rad"]["lines"]["RL"]
    assert time_s == pytest.approx(means.time_s.tolist(), abs=1e-4)
    assert drawn_rad == pytest.approx(means.phase_correction_rad_RL.tolist(), abs=2e-4)

    time_s, drawn_nm = observed["full"]["Calf torque, N m"]["lines"]["RL"]
    peaks_nm = table.torque_nm_RL_calf.abs().groupby(table.tick // 10).max()
    assert np.abs(drawn_nm) == pytest.approx(peaks_nm.to_numpy(), abs=0.05)
    for line, column in (("FR", "q_rad_FR_thigh"), ("FR target", "q_target_rad_FR_thigh")):
        drawn_rad = observed["full"]["Thigh position, rad"]["lines"][line][1]
        assert drawn_rad[100:600] == pytest.approx(table[column][1000:6000:10].tolist(), abs=0.002)


def test_comparison_links_to_bags_and_shows_faults_in_order(analyze, page_probe, trot_ticks):
    codes = (FaultCode.POLICY_LATE, FaultCode.LIFTED, FaultCode.OVERHEAT, FaultCode.TIPPED)

    def add_faults(tick, time_s):
        tick.fault = codes[(tick.tick - 2360) // 10] if tick.tick >= 2360 else 0

    analyze(trot_ticks, make_ticks(adjust=add_faults))
    observed = page_probe(analyze.output_directory)
    assert observed["links"] == [["1: made0.mcap"] * 2, ["2: made1.mcap"] * 2]
    assert observed["flags"]["Gait diagram of 1: made0.mcap"] == []
    assert [flag[0] for flag in observed["flags"]["Tilt"]] == [f"2: {code!s}" for code in codes]
    for title in ("Gait diagram of 2: made1.mcap", "State"):
        names, left_px, right_px = zip(*observed["flags"][title], strict=True)
        assert names == tuple(map(str, codes))
        assert min(np.subtract(left_px[1:], right_px[:-1])) >= 0


def test_long_bag_shows_means_zoomed_out_and_steps_zoomed_in(analyze, page_probe, monkeypatch):
    monkeypatch.setattr(bag_report, "_MAX_POINTS", 4400)
    analyze(make_lowstates(62, Gait(frequency_hz=2)))
    observed = page_probe(analyze.output_directory)
    _, heights = observed["full"]["Gait diagram"]["lines"]["RR"]
    assert heights == pytest.approx([0.86 * 0.45] * 124, abs=0.004)
    time_s, heights = observed["close"]["Gait diagram"]["lines"]["RR"]
    touchdowns_s = [t for t, height in zip(time_s, heights, strict=True) if height and 5 < t < 6]
    assert touchdowns_s == pytest.approx([5.1, 5.6])
    assert len(observed["full"]["Foot sensors, counts"]["lines"]["FL"][0]) == 124
    assert 30 < len(observed["close"]["Foot sensors, counts"]["lines"]["FL"][0]) < 100


def test_bag_text_is_escaped_in_page(analyze, page_probe, injection_bag):
    analyze(make_lowstates(), injection_bag)
    observed = page_probe(analyze.output_directory)
    assert observed["title"].endswith(injection_bag.name)
    assert {INJECTION_TEXT[:40], f"2: {injection_bag.name}"} <= set(observed["labels"])


def test_bag_text_is_escaped_in_tables_and_terminal(injection_bag, tmp_path, capsys):
    assert run(["analyze", str(injection_bag), "--out", str(tmp_path / "out")]) == 0
    assert "$title\\x1b[2J" in capsys.readouterr().out
    [fault] = pd.read_csv(tmp_path / "out/events.csv").query("kind == 'fault'").itertuples()
    assert fault.name == fault.detail == f"'{INJECTION_TEXT}"
    page = (tmp_path / "out/report.html").read_text()
    assert "<img src=x" not in page
    assert html.escape(INJECTION_TEXT) in page


def test_several_bags_are_compared_and_pooled(analyze, tmp_path, trot_ticks):
    slow = write_mcap(tmp_path / "a/bag.mcap", trot_ticks[:500] + trot_ticks[505:])
    fast = write_mcap(
        tmp_path / "b/bag.mcap", make_ticks(1.5, Gait(frequency_hz=4, duty=(0.4,) * 4))
    )
    summary = analyze(slow, fast)
    assert [bag["stride_hz"] for bag in summary["bags"]] == pytest.approx([2.5, 4])
    steps = pd.concat(
        pd.read_csv(analyze.output_directory / bag["tables"] / "steps.csv")
        for bag in summary["bags"]
    )
    assert summary["steps"] == len(steps)
    assert summary["messages_lost"] == 5
    assert summary["stride_hz"] == pytest.approx(1 / steps.stride_s.mean())
    assert (
        "<td>Stride frequency, Hz</td><td>2.50</td><td>4.00</td>"
        in (analyze.output_directory / "report.html").read_text()
    )
    with pytest.raises(InputError, match="9 bags were given; a report compares up to 8"):
        analyze(*[slow] * 9)


def test_only_analysis_of_same_bag_is_overwritten(gsc, to_bag_path, tmp_path, trot_ticks):
    bag = write_mcap(tmp_path / "bag/a.mcap", trot_ticks[:900]).parent
    other = to_bag_path(trot_ticks)
    output_directory = tmp_path / "out"
    output_directory.mkdir()
    (output_directory / "notes.txt").write_text("mine")
    gsc("analyze", bag, "--out", output_directory)
    write_mcap(bag / "a.mcap", trot_ticks)
    assert gsc("analyze", bag, "--out", output_directory)["steps"] == 20
    before = {path.name: path.read_bytes() for path in output_directory.iterdir()}
    assert before.keys() == {
        "notes.txt",
        "report.html",
        "summary.json",
        "ticks.parquet",
        "steps.csv",
        "events.csv",
    }

    write_mcap(bag / "a.mcap", [])
    for arguments, message in (
        ((bag, "--out", output_directory), "contains no gsc/tick"),
        ((other, "--out", output_directory), "not from an analysis of the same bags"),
        ((bag, "--out", bag), "is the bag"),
        ((other, "--out", output_directory / "notes.txt"), "is a file"),
    ):
        with pytest.raises(InputError, match=message):
            gsc("analyze", *arguments)
    assert {path.name: path.read_bytes() for path in output_directory.iterdir()} == before


def test_analyze_and_replay_import_neither_ros_nor_simulator(recorded_run, tmp_path):
    code = (
        "import sys; from gsc_cli.main import run; _, bag, out = sys.argv;"
        "run(['replay', bag]); print(*sys.modules); run(['analyze', bag, '--out', out]);"
        "print(*sys.modules)"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", code, recorded_run.directory, tmp_path], text=True
    )
    after_replay, after_both = (
        set(line.split()) for line in output.splitlines() if "gsc_core" in line
    )
    assert not {"rclpy", "gsc_interfaces", "mujoco", "torch", "pandas"} & after_both
    assert not {"plotly", "pyarrow"} & after_replay


def test_error_names_missing_library(gsc, monkeypatch):
    for name in (
        "gsc_cli.verbs.analyze",
        "gsc_analysis.analyze",
        "gsc_analysis.report.page",
        "gsc_analysis.report.document",
    ):
        monkeypatch.delitem(sys.modules, name, raising=False)
    monkeypatch.setitem(sys.modules, "plotly.offline", None)
    with pytest.raises(RunError, match="needs Plotly"):
        gsc("analyze", "bag", "--out", "out")


def test_benchmark_times_baseline_and_analysis(gsc, monkeypatch):
    monkeypatch.setattr(benchmark.run_benchmark, "__defaults__", (2, 1))
    result = gsc("bench", "analyze")["analyze"]
    assert result["speedup"] == pytest.approx(result["baseline"] / result["ours"])
    assert result["ours"] > 0
