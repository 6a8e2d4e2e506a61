"""The largest inputs accepted. Past these, work is refused before it starts."""

ROWS = 10_000_000
COLUMNS = 2_000  # after text predictors become indicator columns
CELLS = 100_000_000  # rows times columns: 800 MB of numbers
CLASSES = 100
COMPONENTS = 20
PARAMETERS = 500_000  # entries in the table of one fit
GRADIENT_PARAMETERS = (
    2_500  # a matrix of this order is decomposed. Independent effects are not in it.
)
SUMMED_VALUES = 5_000  # of a discrete latent variable
EFFECT_CELLS = 20_000_000  # continuous latent entries, times those that depend on one another
REPLICATES = 100_000
SIZES = 100
STUDY_ROWS = 20_000_000  # rows of a study's table
