# Your own file: gradlab train dataset=table dataset.path=FILE dataset.target=COLUMN
# The other datasets start from this one. docs/data.md has the details.
defaults:
  - override /preprocessing@_global_.preprocessing: robust  # unless the model asks for another

name: table

# Where the rows come from
path: null            # a CSV, TSV, text, Excel, Parquet or JSON file, zipped or not; or a folder
test_path: null       # test rows kept apart, in the same form as `path`
generator: null       # the generated data that stands in when there is no path
generated_rows: null  # how many rows it has (null: the generator's own size)
file: null            # the main table's name, when `path` is a folder
joins: {}             # lookup tables in that folder, as in transactions.yaml
id: null              # a column of unique whole numbers that names rows (null: the row's number)
max_rows: null        # read only this many rows from the top of `path`

# Columns
target: null          # the column to predict: a name, or a position (0 is the first, -1 the last)
log_target: false     # model log(1 + target)
weight: null          # a column that says how much each row counts, in training and in every score
exposure: null        # a column that the target is proportional to, such as years insured
features: null        # the columns to learn from (null: all but row ids, free text and secrets)
drop: []              # columns to leave out
derive: {}            # further features by name, such as ratio: debt / income
categories: []        # columns of codes that only look like numbers
blanks: []            # further words or numbers that stand for no value, such as TBD or -999
suffixes: []          # units or flags to pass over after a number, such as kmpl and km/kg
money: []             # columns that must be amounts, such as $1,234.50

# Rows
cleaning: {}          # named rules that drop rows, as in transactions.yaml
keep_totals: false    # true reads rows of totals and averages as data
outliers:             # drops training rows only, by bounds that come from training rows
  columns: []         # the columns to look at
  sigmas: 3           # how many standard deviations from the mean is too far (null: off)

# For files that can be read in more than one way (null: work it out, or stop and ask)
day_first: null       # true if 01/02/2024 is the first of February
decimal: null         # the decimal mark: point or comma
year_first: null      # true if 24-01-31 is in 2024
latest_year: null     # the last year that two digits can stand for: with 2030, 31 is 1931
header: null          # whether the first row names the columns, or how many rows the header has
delimiter: null       # comma, semicolon, tab, pipe or space
skip_rows: null       # how many lines come before the table
encoding: null        # such as cp1252 or shift_jis
sheet: null           # an Excel sheet's name, or its position from 0
