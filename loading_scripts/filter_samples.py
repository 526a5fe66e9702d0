"""Load the samples that pass some filters. Needs only `datasets`.

python loading_scripts/filter_samples.py my-dataset --config bottle --defect-type crack --min-change-score 0.3
"""

import argparse
from collections import Counter

from datasets import load_dataset


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", help="a folder or a Hub id")
    parser.add_argument("--config", default="all", help="a category's config, or all")
    parser.add_argument("--defect-type", action="append")
    parser.add_argument("--min-clip-score", type=float)
    parser.add_argument("--min-change-score", type=float)
    options = parser.parse_args()

    conditions = [
        ("defect_type", "in", options.defect_type),
        ("clip_score", ">=", options.min_clip_score),
        ("change_score", ">=", options.min_change_score),
    ]
    filters = [condition for condition in conditions if condition[2] is not None]
    try:
        samples = load_dataset(options.dataset, options.config, split="train", filters=filters or None)
    except ValueError as error:
        # This is how `datasets` reports an empty result.
        if "corresponds to no data" not in str(error):
            raise
        raise SystemExit("No sample passes these filters. clip_score is null where CLIP was off.") from None

    counts = Counter(zip(samples["category"], samples["defect_type"], strict=True))
    for (category, defect_type), count in counts.items():
        print(f"{category}, {defect_type}: {count}")


if __name__ == "__main__":
    main()
