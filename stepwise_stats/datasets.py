"""Tables to learn and test with: four simulated ones, and Hald's cement data.

The simulations draw from NumPy's `RandomState`, whose stream is frozen, so a seed gives the same table in
every version of NumPy.
"""

import numpy as np
import pandas as pd

__all__ = ["donors", "fish", "hald", "loans", "quarters"]


def fish(rows: int = 200, seed: int = 0) -> pd.DataFrame:
    """Simulated weights of farmed fish.

    Weight depends on food, less on temperature, less again on water cleanliness, and not on wind.

    Parameters
    ----------
    rows : int
        How many fish.
    seed : int
        The same seed gives the same table.

    Returns
    -------
    pandas.DataFrame
        `weight`, `temperature`, `food`, `water_cleanliness` and `wind`.

    Examples
    --------
    >>> fish().shape
    (200, 5)
    """
    draw = np.random.RandomState(seed)
    temperature = draw.normal(16, 3, rows).round(1)
    food = draw.uniform(4, 16, rows).round(1)
    cleanliness = (100 * draw.beta(7, 3, rows)).round()
    wind = draw.gamma(4, 3.5, rows).round(1)
    weight = 120 + 32 * food + 22 * temperature + 3 * cleanliness + draw.normal(0, 55, rows)
    return _labelled(
        weight=("Weight (g)", weight.round()),
        temperature=("Water temperature (°C)", temperature),
        food=("Food (g a day)", food),
        water_cleanliness=("Water cleanliness (0 to 100)", cleanliness),
        wind=("Wind speed (km/h)", wind),
    )


def donors(rows: int = 5000, seed: int = 0) -> pd.DataFrame:
    """Simulated donors of a charity, and whether each gave to its latest appeal.

    Giving depends on the time since the last gift, the number of gifts, the largest gift, age and a high
    income. The other gift sizes merely go with the largest, and gender and a low income have no effect.

    Parameters
    ----------
    rows : int
        How many donors.
    seed : int
        The same seed gives the same table.

    Returns
    -------
    pandas.DataFrame
        `target` (1 for a gift), `age`, `gender_F`, `income_high`, `income_low`, `mean_gift`, `max_gift`,
        `min_gift`, `number_gift` and `time_since_last_gift`.

    Examples
    --------
    >>> donors().shape
    (5000, 10)
    """
    draw = np.random.RandomState(seed)
    age = draw.normal(56, 14, rows).clip(18, 95).round().astype(np.int64)
    female = draw.binomial(1, 0.52, rows)
    income = draw.choice(3, rows, p=[0.25, 0.5, 0.25])
    most_gifts = 24
    count = 1 + draw.binomial(most_gifts - 1, draw.beta(2, 6, rows))
    habit = draw.normal(3.3 + 0.15 * income, 0.45)
    gifts = draw.lognormal(habit[:, None], 0.4, (rows, most_gifts)).round().clip(1)
    gifts[np.arange(most_gifts) >= count[:, None]] = np.nan
    largest = np.nanmax(gifts, axis=1)
    days = (30 + draw.gamma(2.5, 170, rows)).round().astype(np.int64)
    log_odds = -3.3 - 0.002 * days + 0.08 * count + 0.011 * largest + 0.016 * age + 0.4 * (income == 2)
    return _labelled(
        target=("Gave to the appeal", _events(draw, log_odds)),
        age=("Age (years)", age),
        gender_F=("Female", female.astype(np.int64)),
        income_high=("High income", (income == 2).astype(np.int64)),
        income_low=("Low income", (income == 0).astype(np.int64)),
        mean_gift=("Mean gift", np.nanmean(gifts, axis=1).round(2)),
        max_gift=("Largest gift", largest),
        min_gift=("Smallest gift", np.nanmin(gifts, axis=1)),
        number_gift=("Number of gifts", count.astype(np.int64)),
        time_since_last_gift=("Time since the last gift (days)", days),
    )


def loans(rows: int = 4000, seed: int = 0) -> pd.DataFrame:
    """Simulated consumer loans, as untidy as a real extract: factors, gaps, a date and an identifier.

    Default depends on credit score, debt to income, card use, late payments, years employed, housing and
    purpose. Age, income, amount, term and region add nothing to those. `income` and `years_employed` have
    missing values, and a missing `years_employed` is itself a sign of risk.

    Parameters
    ----------
    rows : int
        How many loans.
    seed : int
        The same seed gives the same table.

    Returns
    -------
    pandas.DataFrame
        `default` (0 or 1), `id`, `date` (2021 to 2023, ascending), `age`, `income`, `amount`,
        `term_months`, `credit_score`, `debt_to_income`, `utilization`, `late_payments`, `years_employed`,
        and the factors `housing`, `purpose` and `region`.

    Examples
    --------
    >>> book = loans()
    >>> book.columns[book.isna().any()].tolist()
    ['income', 'years_employed']
    """
    draw = np.random.RandomState(seed)
    strain = draw.normal(size=rows)
    age = (21 + draw.gamma(3.5, 6, rows)).clip(max=80).round().astype(np.int64)
    income = draw.lognormal(10.4 + 0.008 * age - 0.1 * strain, 0.4).round(-2)
    amount = (income * draw.uniform(0.08, 0.45, rows)).round(-2)
    score = draw.normal(690 - 35 * strain, 45).clip(300, 850).round().astype(np.int64)
    debt = draw.normal(0.3 + 0.04 * strain, 0.09).clip(0.01, 0.8).round(3)
    utilization = draw.normal(0.42 + 0.1 * strain, 0.2).clip(0, 1).round(3)
    late = draw.poisson(np.exp(-1 + 0.5 * strain)).astype(np.int64)
    employed = ((age - 18) * draw.beta(1.5, 4, rows)).round(1)
    no_employer = draw.uniform(size=rows) < 0.05
    housing = draw.choice(["mortgage", "own", "rent"], rows, p=[0.42, 0.18, 0.4])
    purpose = draw.choice(["car", "consolidation", "home", "small business"], rows, p=[0.3, 0.38, 0.22, 0.1])
    log_odds = (
        -3.5
        - 0.011 * (score - 690)
        + 2.8 * debt
        + 1.1 * utilization
        + 0.28 * late
        + np.where(no_employer, 0.4, -0.045 * employed)
        + 0.45 * (housing == "rent")
        + 0.8 * (purpose == "small business")
    )
    days = np.sort(draw.randint(0, 3 * 365, rows))
    return _labelled(
        default=("Defaulted", _events(draw, log_odds)),
        id=("Loan number", [f"L{number:06d}" for number in range(1, rows + 1)]),
        date=("Date granted", pd.Timestamp("2021-01-01") + pd.to_timedelta(days, unit="D")),
        age=("Age (years)", age),
        income=("Yearly income", np.where(draw.uniform(size=rows) < 0.03, np.nan, income)),
        amount=("Amount lent", amount),
        term_months=("Term (months)", draw.choice([24, 36, 48, 60], rows).astype(np.int64)),
        credit_score=("Credit score", score),
        debt_to_income=("Debt to income", debt),
        utilization=("Share of card limit used", utilization),
        late_payments=("Late payments in two years", late),
        years_employed=("Time with employer (years)", np.where(no_employer, np.nan, employed)),
        housing=("Housing", housing),
        purpose=("Purpose", purpose),
        region=("Region", draw.choice(["east", "north", "south", "west"], rows)),
    )


def quarters(rows: int = 100, seed: int = 0) -> pd.DataFrame:
    """A simulated economy, quarter by quarter, and a loan book's loss rate in it.

    The loss rate carries over half of its last value. It rises with the change in unemployment one quarter earlier,
    and falls with growth and with the rise in house prices two quarters earlier. The policy rate, oil and shares
    wander on their own.

    Parameters
    ----------
    rows : int
        How many quarters, from the first of 2000.
    seed : int
        The same seed gives the same table.

    Returns
    -------
    pandas.DataFrame
        `quarter` (its first day), `loss_rate`, `unemployment`, `gdp_growth`, `house_prices`, `policy_rate`,
        `oil_price` and `share_index`.

    Examples
    --------
    >>> quarters().shape
    (100, 8)
    """
    from scipy.signal import lfilter

    draw, warm_up = np.random.RandomState(seed), 40

    def persistent(carried: float, shocks: np.ndarray) -> np.ndarray:
        return lfilter([1], [1, -carried], shocks)

    def noise(size: float) -> np.ndarray:
        return draw.normal(0, size, rows + warm_up)

    growth = persistent(0.55, noise(0.5))
    unemployment = 6 + persistent(0.95, noise(0.2) - 0.2 * growth)
    house_rise = persistent(0.7, noise(1.1))
    strain = 0.6 * np.roll(np.diff(unemployment, prepend=6), 1) - 0.15 * growth - 0.07 * np.roll(house_rise, 2)
    columns = {
        "loss_rate": ("Loss rate (% a year)", (2.4 + persistent(0.5, strain + noise(0.14))).clip(0.05).round(2)),
        "unemployment": ("Unemployment (%)", unemployment.clip(1).round(1)),
        "gdp_growth": ("GDP growth (% on the quarter)", (0.5 + growth).round(1)),
        "house_prices": ("House prices (index)", (75 * np.exp(np.cumsum(0.7 + house_rise) / 100)).round(1)),
        "policy_rate": ("Policy rate (%)", (3.5 + persistent(0.96, noise(0.35))).clip(0).round(2)),
        "oil_price": ("Oil price ($ a barrel)", (60 * np.exp(persistent(0.97, noise(0.1)))).round(1)),
        "share_index": ("Share index", (700 * np.exp(np.cumsum(0.012 + noise(0.07)))).round()),
    }
    quarter = ("Quarter", pd.date_range("2000-01-01", periods=rows, freq="QS"))
    return _labelled(quarter=quarter, **{name: (label, own[warm_up:]) for name, (label, own) in columns.items()})


def hald() -> pd.DataFrame:
    """Hald's cement data: the heat given off by 13 cements as they set, and their four main compounds.

    The measurements are real. They come from H. Woods, H. H. Steinour and H. R. Starke, "Effect of
    composition of Portland cement on heat evolved during hardening", Industrial and Engineering Chemistry
    24 (1932), and are known from A. Hald, Statistical Theory with Engineering Applications (1952).

    Returns
    -------
    pandas.DataFrame
        `x1` to `x4`, in per cent by weight, and `y`, in calories a gram.

    Examples
    --------
    >>> hald().shape
    (13, 5)
    """
    heat = [78.5, 74.3, 104.3, 87.6, 95.9, 109.2, 102.7, 72.5, 93.1, 115.9, 83.8, 113.3, 109.4]
    return _labelled(
        x1=("Tricalcium aluminate (%)", [7, 1, 11, 11, 7, 11, 3, 1, 2, 21, 1, 11, 10]),
        x2=("Tricalcium silicate (%)", [26, 29, 56, 31, 52, 55, 71, 31, 54, 47, 40, 66, 68]),
        x3=("Tetracalcium aluminoferrite (%)", [6, 15, 8, 8, 6, 9, 17, 22, 18, 4, 23, 9, 8]),
        x4=("Dicalcium silicate (%)", [60, 52, 20, 47, 33, 22, 6, 44, 22, 26, 34, 12, 12]),
        y=("Heat evolved (cal/g)", heat),
    )


def _events(draw: np.random.RandomState, log_odds: np.ndarray) -> np.ndarray:
    return (draw.logistic(size=len(log_odds)) < log_odds).astype(np.int64)


def _labelled(**columns: tuple[str, object]) -> pd.DataFrame:
    frame = pd.DataFrame({name: values for name, (_, values) in columns.items()})
    frame.attrs["labels"] = {name: label for name, (label, _) in columns.items()}
    return frame
