"""How records lie on disk, and joining them. `join` and `bundle` load pandas, so they are left out here."""

from cotdyn.store.store import Store, Writer, intact, schema
