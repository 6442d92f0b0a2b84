"""Say which settings a server refused, since its replies then did not follow them."""

import pandas as pd


def of_models(rows: pd.DataFrame) -> list[str]:
    lines = []
    for model, refused in rows.groupby("model", sort=False).refused_fields:
        for fields, count in refused.value_counts(sort=False).items():
            lines.append(
                f"{model}'s server refused {fields}, and chose for itself in {count:,} of "
                f"{len(refused):,} traces."
            )
    return lines


def of_judge(rows: pd.DataFrame) -> list[str]:
    return [
        f"For {count:,} CoTs, the judge's server did not take {fields}."
        for fields, count in rows.judge_refused_fields.value_counts(sort=False).items()
    ]
