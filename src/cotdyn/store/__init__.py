"""How records, manifests and bundles lie on disk.

This package knows nothing of an experiment's design. Only `migrations` knows what older data meant.
"""

from cotdyn.store.columns import schema
from cotdyn.store.store import Store, intact
from cotdyn.store.writer import Writer
