"""diagnose: evaluate candidates, decide on a remedy, and forecast more rows."""
