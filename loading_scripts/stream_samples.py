"""Read the first samples without downloading the dataset. Needs only `datasets` and Pillow.

python loading_scripts/stream_samples.py my-org/my-defects --defect-type crack --take 5
"""

import argparse

from datasets import load_dataset


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", help="a folder or a Hub id")
    parser.add_argument("--config", default="all", help="a category's config, all or normal")
    parser.add_argument("--defect-type")
    parser.add_argument("--take", type=int, default=5)
    options = parser.parse_args()

    # Rows are sorted by defect type, so this filter skips whole row groups.
    filters = [("defect_type", "==", options.defect_type)] if options.defect_type else None
    stream = load_dataset(options.dataset, options.config, split="train", streaming=True, filters=filters)
    for sample in stream.take(options.take):
        width, height = sample["image"].size
        print(f"{sample['id']}: {sample['defect_type']} at {sample['bbox']} in {width} x {height}")


if __name__ == "__main__":
    main()
