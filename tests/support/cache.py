"""Where what is built or fetched once is kept between runs."""

import os
from pathlib import Path

CACHE = Path(os.environ.get("COTDYN_TEST_CACHE", "/var/cache/cotdyn-test")).resolve()
