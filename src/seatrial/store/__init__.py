"""The versioned formats: a ``baseline`` and a saved crash ``model``.

``names`` keeps a format's keys apart from the names in the code. The study folder uses it too, and shares
the record of its ``parameters`` with the model.
"""
