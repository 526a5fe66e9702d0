"""Batches of defects and good photos, each image augmented with its mask. Needs `datasets`, Pillow and torch.

python loading_scripts/torch_dataloader.py my-dataset --size 256
"""

import argparse

import numpy as np
import torch
from datasets import Dataset, concatenate_datasets, get_dataset_config_names, load_dataset
from torch.nn import functional


def augment(image: torch.Tensor, mask: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Flips and quarter turns move both; a change of brightness touches only the image."""
    both = torch.cat([image, mask])
    if torch.rand(()) < 0.5:
        both = both.flip(-1)
    both = both.rot90(int(torch.randint(4, ())), (-2, -1))
    return (both[:3] * (0.8 + 0.4 * torch.rand(()))).clamp(0, 1), both[3:]


class Pairs(torch.utils.data.Dataset):
    """Images (3 x size x size, 0 to 1) and masks (1 x size x size, 0 or 1)."""

    def __init__(self, rows: Dataset, size: int) -> None:
        self.rows, self.size = rows.select_columns(["image", "mask"]), (size, size)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, torch.Tensor]:
        row = self.rows[index]
        image = torch.from_numpy(np.array(row["image"].convert("RGB").resize(self.size))).permute(2, 0, 1)
        mask = torch.from_numpy(np.array(row["mask"]))[None]
        # Taking the nearest pixel would break up a hairline crack.
        return augment(image / 255, functional.adaptive_max_pool2d(mask / 255, self.size))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", help="a folder or a Hub id")
    parser.add_argument("--size", type=int, default=256)
    parser.add_argument("--batch-size", type=int, default=8)
    parser.add_argument("--workers", type=int, default=0)
    options = parser.parse_args()

    configs = [name for name in get_dataset_config_names(options.dataset) if name in ("all", "normal")]
    rows = concatenate_datasets([load_dataset(options.dataset, name, split="train") for name in configs])
    loader = torch.utils.data.DataLoader(
        Pairs(rows, options.size), options.batch_size, shuffle=True, num_workers=options.workers
    )
    images, masks = next(iter(loader))
    print(f"{len(loader)} batches of images {tuple(images.shape)} and masks {tuple(masks.shape)}")


if __name__ == "__main__":
    main()
