"""The validated experiment, and the options that narrow it."""
