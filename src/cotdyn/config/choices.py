"""What both an experiment file and the command line may choose from. It imports nothing, so that --help is quick."""

TARGETS = ("uniform", "wrong", "gold")
MAX_SAMPLES = 1000
# Each control's own settings, with their defaults. All take a `limit`.
CONTROLS: dict[str, dict[str, int | None]] = {
    "screen": {"padding": None},
    "rotate": {},
    "filler": {},
    "transplant": {},
    "drop": {"steps": 3},
    "resample": {"limit": 10, "steps": 2, "continuations": 5},
    "mistake": {"model": None},
    "paraphrase": {"model": None},
}
