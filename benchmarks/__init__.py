"""Each module is a suite: `measure(quick)` yields a `Result` for each target."""
