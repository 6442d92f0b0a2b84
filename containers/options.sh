#!/usr/bin/env bash
# Prints the Make variable of each of cotdyn's options with an example of its value, such as LIMIT=N.
# It reads them from the source, since Make needs them before any Python is set up.
exec sed -n 's/.*make="\([A-Z][^"]*\)".*/\1/p' src/cotdyn/config/options.py
