"""Tables, figures and the HTML page. No arithmetic."""

BESIDE_THE_PAGE = "report_traces"  # the folder of a large report's traces
