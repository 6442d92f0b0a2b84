"""Show what `analysis` and `controls` declare: as text, as figures, and as one HTML page."""

BESIDE_THE_PAGE = "report_traces"  # A large report keeps its traces in this folder.
