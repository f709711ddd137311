"""The kinds of learner in the default committee. Each maps standardised features to log-odds of failure."""
