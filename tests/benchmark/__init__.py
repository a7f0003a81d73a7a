"""Times whole processes side by side. scripts/benchmark runs it."""
