"""The estimates of risk, with one module for each kind of fit that they need."""
