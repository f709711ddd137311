"""The versioned formats of baselines and saved models."""
