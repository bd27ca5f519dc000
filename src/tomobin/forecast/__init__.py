"""From a binned n(z) to cosmological constraints."""
