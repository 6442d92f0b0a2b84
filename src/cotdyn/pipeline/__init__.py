"""A run: what is missing, and doing it. The only code that sees both the stages and the store."""
