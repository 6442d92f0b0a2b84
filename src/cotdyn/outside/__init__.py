"""Other people's files: traces, Inspect's logs, and labels."""
