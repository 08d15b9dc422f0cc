"""The models of a finished search: fitted, frozen for scoring, and as statsmodels results."""
