"""The 1 kHz controller node and its watchdog."""
