"""A column that is about to be used, as numbers or as categories."""

import pandas as pd

from olssim.core.errors import InputError
from olssim.study.files.spelling import MINUS, SPACES, mostly

# A number with what people type around one: 5%, $1,200, (1.5), <0.01, CHF 3.50, 3 kg.
DRESSED_NUMBER = (
    rf"[-+{MINUS}(<>~$€£¥₹{SPACES}]*(?:(?:[A-Z]{{3}}|Fr\.|Rs\.?|kr\.?)[{SPACES}]|[A-Z]{{1,2}}[$]|USD|EUR|GBP|CHF)?"
    rf"[-{SPACES}]*\d[\d.,'{SPACES}]*(?:[%$€£¥)*-]*|[{SPACES}][^\d ]{{1,7}}|°[CF]?|[kcm]?[gml]|lbs?|[kKM])"
    rf"|\D{{1,4}}[{SPACES}]\d+[.,]\d+|-?\d+[.,]\d+ ?[A-Za-z°µ]\S{{0,6}}"
)


class Written(str):
    """A file's cell that must keep its text: 01 beside 1, or one that cannot be used, for this reason."""

    value = float("nan")
    refusal: InputError | None = None


def is_written(series: pd.Series) -> bool:
    return series.dtype == object and isinstance(next(iter(series.dropna()), None), Written)


def numbers_or_categories(series: pd.Series) -> pd.Series:
    """Numeric or categorical. Numbers that were read as text must not become a level each."""
    if pd.api.types.is_complex_dtype(series):
        raise InputError(f"the column '{series.name}' has complex numbers; expected real ones")
    if is_written(series):
        if refusal := series.dropna().iloc[0].refusal:
            raise InputError(refusal.message, refusal.place)
        return series.map(lambda cell: cell.value, na_action="ignore").astype(float)
    series = series.infer_objects()
    if pd.api.types.is_numeric_dtype(series) or isinstance(series.dtype, pd.CategoricalDtype):
        return series
    if pd.api.types.is_string_dtype(series.dtype):
        refuse_stray_text(series.dropna())
    return series.astype("category")


def refuse_stray_text(present: pd.Series) -> None:
    is_number = pd.to_numeric(present, errors="coerce").notna().to_numpy()
    is_dressed = present.astype(str).str.fullmatch(DRESSED_NUMBER).to_numpy(bool)
    if not mostly(int((is_number | is_dressed).sum()), len(present)):
        return
    first = int(is_number.argmin())
    found = f"and also text, such as {present.iloc[first]!r} in row {present.index[first]}"
    raise InputError(
        f"the column '{present.name}' has numbers {'stored as text' if is_number.all() else found}; "
        "convert it to numbers, or to a pandas category"
    )
