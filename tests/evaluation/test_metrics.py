import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, stats
from sklearn.metrics import average_precision_score, precision_recall_curve, roc_auc_score, roc_curve

from mirage_ds.bench.examples import fit_mask
from mirage_ds.evaluation.metrics import PixelMetrics, bounds, photo_ranking


def accumulate(logits, masks):
    metrics = PixelMetrics()
    for each, mask in zip(logits, masks, strict=True):
        metrics.add(each / 64 + 0.5, mask)
    return metrics


@given(seed=st.integers(0, 1000), signal=st.floats(0, 6), offset=st.floats(-15, 15), tied=st.booleans())
def test_agrees_with_scikit_learn(seed, signal, offset, tied):
    rng = np.random.default_rng(seed)
    masks = rng.random((3, 24, 24)) < 0.15
    masks[0] = False
    logits = (2 * rng.normal(size=masks.shape) + signal * masks + offset).astype(np.float32)
    logits = logits.round() if tied else logits
    metrics, truth, scores = accumulate(logits, masks), masks.ravel(), logits.ravel()
    precision, recall, _ = precision_recall_curve(truth, scores)
    assert metrics.auroc() == pytest.approx(roc_auc_score(truth, scores), abs=1e-3)
    assert metrics.average_precision() == pytest.approx(average_precision_score(truth, scores), abs=4e-3)
    assert metrics.best_f1() == pytest.approx(
        max(2 * precision * recall / (precision + recall + 1e-12)), abs=4e-3
    )

    # The overlap curve is the ROC curve in which every region has the same weight.
    regions = [ndimage.label(mask, np.ones((3, 3)))[0] for mask in masks]
    weights = np.array([np.where(each, 1 / np.bincount(each.ravel())[each], 1) for each in regions])
    false, overlap, _ = roc_curve(truth, scores, sample_weight=weights.ravel())
    assert metrics.aupro() == pytest.approx(
        np.interp(np.linspace(0, 0.3, 9000), false, overlap).mean(), abs=2e-3
    )


def test_aupro_counts_a_missed_speck_as_much_as_a_found_patch():
    mask = np.zeros((20, 20), bool)
    mask[:10, :10] = mask[15, 15] = True
    logits = np.where(mask, 100.0, 0)
    logits[15, 15] = -100
    metrics = accumulate([logits], [mask])
    assert metrics.aupro() == pytest.approx(0.5)
    assert metrics.auroc() == pytest.approx(100 / 101)


def test_a_fine_defect_survives_shrinking():
    mask = np.zeros((900, 900), bool)
    mask[450, 100:300] = True
    assert fit_mask(mask, 160).sum() >= 30
    assert not fit_mask(np.zeros((900, 900), bool), 160).any()


@given(st.lists(st.tuples(st.integers(-3, 3), st.booleans()), max_size=30))
def test_photos_rank_as_in_scikit_learn_with_ties(photos):
    scores, defective = zip(*photos, (0, True), (1, False), strict=True)
    expected = roc_auc_score(defective, scores), average_precision_score(defective, scores)
    assert photo_ranking(scores, defective) == pytest.approx(expected)


@given(st.integers(1, 500), st.floats(0, 1))
def test_bounds_are_the_exact_binomial_ones(count, share):
    wrong = round(share * count)
    assert bounds(wrong, count) == pytest.approx(stats.binomtest(wrong, count).proportion_ci(), abs=1e-4)
