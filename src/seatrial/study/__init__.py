"""Study files, templates, perturbation, launching and the run ledger."""
