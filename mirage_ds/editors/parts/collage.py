"""A photo from which parts are taken, and onto which they are put, at its full resolution."""

import cv2
import numpy as np

from mirage_ds.arrays import Floats, blur, grey, rgb
from mirage_ds.editors.parts.cutting import Piece
from mirage_ds.types import Pixels


class Collage:
    def __init__(self, photo: Pixels) -> None:
        self.photo, self.image = photo, photo.copy()
        self.mask = np.zeros(photo.shape[:2], bool)

    @property
    def shows(self) -> bool:
        """Whether a good share of the mask differs clearly."""
        gaps = np.abs(self.image[self.mask].astype(np.int16) - self.photo[self.mask])
        return bool(gaps.size and np.mean(gaps.reshape(len(gaps), -1).max(axis=1) > 15) > 0.15)

    def take(self, piece: Piece) -> None:
        self._blend(piece.window, *piece.bare)

    def put(self, piece: Piece, centre: Floats, degrees: float = 0, pixels: Pixels | None = None) -> None:
        """`pixels` takes the place of the piece's own window."""
        motion = cv2.getRotationMatrix2D((piece.centre - piece.corner).tolist(), degrees, 1)
        motion[:, 2] += centre - (piece.centre - piece.corner)
        x, y, width, height = cv2.boundingRect((piece.alpha > 0).view(np.uint8))
        corners = np.array([(x + a * width, y + b * height, 1) for a in (0, 1) for b in (0, 1)]) @ motion.T
        margin = 3 + 0.08 * piece.size
        start, stop = (
            np.clip(ends, 0, self.mask.shape[::-1]).astype(int)
            for ends in (corners.min(axis=0) - margin, corners.max(axis=0) + margin)
        )
        if (stop <= start).any():
            return
        motion[:, 2] -= start
        if not degrees:  # Whole pixels keep it sharp.
            motion = motion.round()
        window = slice(start[1], stop[1]), slice(start[0], stop[0])
        pixels = piece.photo[piece.window] if pixels is None else pixels
        pixels = (grey if self.photo.ndim == 2 else rgb)(pixels)
        moved = cv2.warpAffine(pixels, motion, stop - start, None, cv2.INTER_CUBIC, cv2.BORDER_REPLICATE)
        # The outermost pixels show what the part lay on.
        alpha = cv2.warpAffine(piece.alpha, motion, stop - start)
        alpha *= (4 * blur(alpha, 0.5 + 0.012 * piece.size) - 2.4).clip(0, 1)
        self._blend(window, moved, alpha)

    def _blend(self, window: tuple[slice, slice], pixels: Pixels, share: Floats) -> None:
        share = np.where(share > 0.1, share, 0).astype(np.float32)
        self.image[window] = cv2.blendLinear(pixels, self.image[window], share, 1 - share)
        self.mask[window] |= share > 0
