"""The rows of the summary table, each of which pools one measure over some scenarios."""

from fnmatch import fnmatchcase
from typing import NamedTuple

from gsc_compare.suites import SCENARIOS


class Headline(NamedTuple):
    label: str
    measure: str
    patterns: str  # shell patterns of scenario names, separated by spaces

    def list_scenarios(self) -> list[str]:
        patterns = self.patterns.split()
        return [name for name in SCENARIOS if any(fnmatchcase(name, p) for p in patterns)]


HEADLINES = {
    "top_speed": Headline("Top speed", "top_speed_m_s", "gait/*"),
    "energy_0.5": Headline("Cost of transport at 0.5 m/s", "cost_of_transport", "gait/0.5"),
    "energy_1.0": Headline("Cost of transport at 1.0 m/s", "cost_of_transport", "gait/1.0"),
    "landing_0.5": Headline("Landing speed at 0.5 m/s", "landing_speed_m_s", "gait/0.5"),
    "landing_1.0": Headline("Landing speed at 1.0 m/s", "landing_speed_m_s", "gait/1.0"),
    "lift_0.5": Headline("Lift at 0.5 m/s", "lift_m", "gait/0.5"),
    "tracking_1.0": Headline("Tracking RMSE at 1.0 m/s", "tracking_rmse", "gait/1.0"),
    "tilt_1.0": Headline("Tilt RMS at 1.0 m/s", "tilt_rms", "gait/1.0"),
    "rough": Headline("Rough fields crossed", "success", "rough/*"),
    "tracking_rough_6": Headline("Tracking RMSE on ±6 cm", "tracking_rmse", "rough/6"),
    "tracking_rough_10": Headline("Tracking RMSE on ±10 cm", "tracking_rmse", "rough/10"),
    "stairs_up": Headline("Arrivals up, forward", "success", "stairs/up/forward/*"),
    "stairs_down": Headline("Arrivals down, forward", "success", "stairs/down/forward/*"),
    "stairs_clean": Headline(
        "Arrivals forward with no body contact", "success_without_contact", "stairs/*/forward/*"
    ),
    "stairs_backward": Headline("Arrivals backward", "success", "stairs/*/backward/*"),
    "stairs_sideways": Headline("Arrivals sideways", "success", "stairs/*/sideways/*"),
    "course_stops": Headline("Stop and go on, on stairs and slopes", "success", "stops/course/*"),
    "course_kills": Headline(
        "Safe stops with the policy killed on stairs and slopes", "success", "stops/course-kill/*"
    ),
    "limit_stops": Headline(
        "Stops and reversals at the command limits",
        "success",
        "stops/limit-stop/* stops/limit-reverse/*",
    ),
    "limit_kills": Headline(
        "Safe stops with the policy killed at the command limits", "success", "stops/limit-kill/*"
    ),
    "backward_step": Headline(
        "Backward movement after a stop from 0.05 m/s", "backward_distance_m", "stops/flat/0.05"
    ),
    "standing_drift": Headline("Standing drift in 20 s", "stop_distance_m", "stops/standing"),
    "pushes_standing": Headline("Pushes survived standing", "success", "pushes/standing/*"),
    "pushes_walking": Headline("Pushes survived walking", "success", "pushes/walking/*"),
    "pushes_steady": Headline("Steady pushes survived", "success", "pushes/steady-*"),
    "slopes": Headline("Arrivals up and down", "success", "slopes/*"),
    "flaws": Headline("Walks completed", "success", "flaws/*"),
    "heading_loss": Headline("Heading lost in 15 s", "heading_loss_deg", "flaws/*"),
}
