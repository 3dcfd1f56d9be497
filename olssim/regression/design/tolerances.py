"""Where rounding ends and a real number begins."""

# A column is collinear when this share of its length, or less, is left beside the earlier columns.
COLLINEAR = 1e-11
# A column with less than this share in a linear dependence takes no part in it.
UNINVOLVED = 1e-7
# As a share of the numbers that went into a residual.
ROUNDING = 1e-14
FULL_LEVERAGE = 1 - 1e-10
