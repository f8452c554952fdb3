"""The file names of the reports, for code that should not load what draws them."""

REPORT, COHORT_REPORT = "report.html", "cohort.html"
