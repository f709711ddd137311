"""What has happened in a study folder.

``records`` are the orders and outcomes, and ``journal`` the files that keep them. Each run's folder has a
``lease`` too, from which ``recovery`` fills the journal's gaps. ``folder`` reads all that for the analyses,
with the failure ``modes`` of the logs. ``liveness`` says whether the process behind a run or a lock still
lives, and ``provenance`` how an ensemble was made.
"""
