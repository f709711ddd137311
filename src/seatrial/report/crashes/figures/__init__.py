"""The figures of the crash reports: of the runs, the causes and the skill. They share ``axes``."""
