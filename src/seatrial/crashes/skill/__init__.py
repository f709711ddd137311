"""How good the predictions of unseen runs are: ``ranking`` scores them, ``assessment`` says whether they beat
chance, and ``rules`` chooses the thresholds that call a crash.
"""
