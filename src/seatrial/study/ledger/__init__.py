"""What has happened in a study folder.

``records`` are the orders and outcomes, and ``journal`` the files that keep them. ``folder`` reads them for
the analyses, with the failure ``modes`` of their logs. ``liveness`` says whether the process behind a run
or a lock still lives, and ``provenance`` how an ensemble was made.
"""
