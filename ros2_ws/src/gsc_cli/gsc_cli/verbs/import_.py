"""`gsc import` prints the result of `import_policy`."""

from gsc_cli.verbs import Outcome
from gsc_cli.verbs.export import make_outcome
from gsc_core.config.commands import ImportOptions
from gsc_go2 import import_policy


def run_command(settings: ImportOptions) -> Outcome:
    return make_outcome(import_policy(**settings.to_dict()))
