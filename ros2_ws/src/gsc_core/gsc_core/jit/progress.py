"""Reports compilation to the operator: its progress, and any that a warm-up has missed."""

import logging
import sys
from dataclasses import dataclass
from os import getpid
from time import monotonic

logger = logging.getLogger(__name__)

_REPORT_PERIOD_S = 3.0


@dataclass
class CompilationProgress:
    """Counts the kernels that this process compiles."""

    kernel_count: int = 0
    _last_kernel_time_s: float = -_REPORT_PERIOD_S
    _next_report_time_s: float = 0.0
    _is_warm_up_finished: bool = False

    def count_kernel(self) -> None:
        """Count one compilation. On a terminal, a long series of them is logged periodically."""
        now_s = monotonic()
        self.kernel_count += 1
        if now_s - self._last_kernel_time_s >= _REPORT_PERIOD_S:  # the first of a series
            self._next_report_time_s = now_s + 0.5 * _REPORT_PERIOD_S
        self._last_kernel_time_s = now_s
        if now_s >= self._next_report_time_s and sys.stderr and sys.stderr.isatty():
            self._next_report_time_s = now_s + _REPORT_PERIOD_S
            logger.info("compiling kernels: %d so far in process %d", self.kernel_count, getpid())

    def finish_warm_up(self) -> None:
        """Declare that this process has called each of its kernels, and now has deadlines."""
        self._is_warm_up_finished = True

    def check_warm_up(self, kernel_name: str) -> None:
        """Warn if the kernel `kernel_name` is being compiled or loaded after the warm-up."""
        if self._is_warm_up_finished:
            logger.warning("kernel %s was missing from the warm-up, and delays a step", kernel_name)


PROGRESS = CompilationProgress()
