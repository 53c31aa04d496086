import numpy as np
from scipy.special import ndtri

from tailhedge.markets.draws import normal_of


def test_bits_map_to_their_normal_quantile_out_to_the_last():
    low = np.unique(np.r_[0, np.geomspace(1, 2**31 - 1, 4000)].astype(np.uint32))
    found = np.asarray(normal_of(np.r_[low, ~low])).reshape(2, -1)
    np.testing.assert_allclose(found[0], ndtri((low + 0.5) / 2**32), rtol=2e-6, atol=1e-7)
    assert np.array_equal(found[1], -found[0])
