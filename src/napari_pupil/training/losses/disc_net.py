"""The default network's loss."""

import torch
from torch import Tensor
from torch.nn import functional


def soft_masks(depths: Tensor) -> Tensor:
    """Turn depths in pixels into targets that rise smoothly from 0 to 1 across an edge."""
    return torch.sigmoid(depths * 1.25)


def disc_loss(logits: Tensor, depths: Tensor, paired: bool, fine: bool) -> Tensor:
    """Sum the cross-entropy against soft masks, a Dice term, and errors in pupil / limbus.

    Parameters
    ----------
    logits
        The network's output.
    depths
        The batch's `Example.depths`.
    paired
        Whether consecutive examples are two views of one eye, as surgical ones are.
    fine
        Whether training is in its later phase, in which the error in the ratio itself counts.
    """
    depths = depths[:, : logits.shape[1]]
    logits = functional.interpolate(logits, size=depths.shape[2:], mode="bilinear")
    known = ~depths.isnan()
    target = soft_masks(depths.nan_to_num()) * known
    entropy = functional.binary_cross_entropy_with_logits(logits, target, known.float())
    found = torch.sigmoid(logits) * known
    missed = ((found - target) ** 2).sum((2, 3)) / ((found**2 + target**2).sum((2, 3)) + 50)
    if not paired:
        # An infrared pupil is small, and is what is measured, so it gets more weight.
        return entropy + missed.mean() + 2 * missed[:, 0].mean()
    error, unsteadiness = _ratio_errors(found, target)
    return entropy + missed.mean() + (0.75 * error + unsteadiness if fine else 1.5 * unsteadiness)


def _ratio_errors(found: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    """Return the error in pupil / limbus, and its difference between a pair's two close-ups.

    Notes
    -----
    A reaction is a change, so a constant error does no harm, while one that varies with the
    light or an instrument does. Labels are too rough to teach this directly. The difference
    alone would reward a constant answer; the error, and pairs with unequal pupils, prevent
    that.
    """
    found_area, true_area = found.mean((2, 3)) + 1e-3, target.mean((2, 3)) + 1e-3
    found_ratio, true_ratio = ((a[:, 0] / a[:, 1]).sqrt() for a in (found_area, true_area))
    error = found_ratio - true_ratio
    close_up = (true_area[:, 1] > 0.25).view(-1, 2).all(dim=1)
    difference = (error[0::2] - error[1::2]).abs().clamp(max=0.08)
    return (error.abs().view(-1, 2).mean(dim=1) * close_up).mean(), (difference * close_up).mean()
