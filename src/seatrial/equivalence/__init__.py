"""Is it still the same model? Cell tests, null distributions, FDR and the verdict."""
