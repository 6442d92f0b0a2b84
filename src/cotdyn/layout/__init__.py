"""Tables as text, before they take the form of a terminal, a file or a page.

`text_table` must stay free of pandas, since a finished run prints its stored tables without it.
"""
