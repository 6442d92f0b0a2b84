"""An experiment's settings, and the options that choose and narrow it."""
