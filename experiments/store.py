"""Where the studies and benchmarks keep their figures, from which results.py makes its tables."""

from pathlib import Path

import pandas as pd
from absl import flags

FOLDER = flags.DEFINE_string("results", "runs/results", "The folder for the figures, as CSV files.")


def keep(name: str, rows: pd.DataFrame) -> None:
    path = Path(FOLDER.value, f"{name}.csv")
    path.parent.mkdir(parents=True, exist_ok=True)
    rows.to_csv(path, index=False, float_format="%.5g")


def keep_time(
    job: str,
    seconds: float,
    peer: str | None = None,
    peer_seconds: float | None = None,
    *,
    gigabytes: float | None = None,
) -> None:
    """Adds a row to speed.csv, in place of any earlier one of that job."""
    path = Path(FOLDER.value, "speed.csv")
    earlier = pd.read_csv(path).to_dict("records") if path.exists() else []
    rows = {row["job"]: row for row in earlier}
    times = {"seconds": seconds, "peer": peer, "peer seconds": peer_seconds}
    rows[job] = {"job": job, **times, "gigabytes": gigabytes}
    keep("speed", pd.DataFrame(rows.values()))
