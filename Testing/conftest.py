import os
import sys
from pathlib import Path

from hypothesis import settings

# Every kernel runs with bounds checks. Numba's cache does not record that, so those builds are kept apart.
# So are those of the two suites, which run at once.
os.environ["NUMBA_BOUNDSCHECK"] = "1"
os.environ["NUMBA_CACHE_DIR"] = str(Path(__file__).parent / "__pycache__" / f"numba-{sys.implementation.cache_tag}")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")
