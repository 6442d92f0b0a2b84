"""How records, manifests and bundles lie on disk. This package knows nothing of the method."""

from cotdyn.store.columns import schema
from cotdyn.store.store import Store, intact
from cotdyn.store.writer import Writer
