"""optbinning's side of scorecards.py, run in an environment of its own: PYTHON optbinning_peer.py TABLE.pkl"""

import json
import pickle
import sys
import time
import warnings
from pathlib import Path

import pandas as pd
from optbinning import BinningProcess, Scorecard
from sklearn.linear_model import LogisticRegression

warnings.simplefilter("ignore")


def fitted(train, test):
    """Our default constraints: a trend one way, at most 6 bins, each with 5% of the rows."""
    train, test = pd.DataFrame(train), test and pd.DataFrame(test)
    columns = train.drop(columns="y")
    labels = [name for name in columns if columns[name].dtype.kind not in "fi"]
    trend = {name: {"monotonic_trend": "auto_asc_desc"} for name in columns if name not in labels}
    process = BinningProcess(
        list(columns), categorical_variables=labels, max_n_bins=6, min_bin_size=0.05, binning_fit_params=trend
    )
    start = time.process_time()
    process.fit(columns, train["y"])
    found = {"seconds": time.process_time() - start, "iv": process.summary().set_index("name")["iv"].to_dict()}
    if test is not None:
        card = Scorecard(process, LogisticRegression(C=1e9, max_iter=1000))
        card.fit(columns, train["y"], metric_missing="empirical")
        found["scores"] = card.predict_proba(test.drop(columns="y"))[:, 1].tolist()
    return found


print(json.dumps([fitted(*pair) for pair in pickle.loads(Path(sys.argv[1]).read_bytes())]))
