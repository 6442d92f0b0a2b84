"""What is not particular to cotdyn: files, hashes, messages, signals, this machine and servers.

The modules that are imported here must need only the standard library.
"""

from cotdyn.plumbing.files import (
    PACKAGE,
    SHIPPED,
    WriteError,
    csv_text,
    name_from,
    read_json,
    read_text,
    read_toml,
    slug,
    write_atomic,
)
from cotdyn.plumbing.hashing import digest, draw, file_digest
from cotdyn.plumbing.messages import say, warn
from cotdyn.plumbing.printable import escape_controls
