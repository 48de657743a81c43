# The transaction study: how much is spent, from who spends it. Other keys: see table.yaml.
# dataset.path=DIR reads the real files (Kaggle: computingvictor/transactions-fraud-datasets).
defaults:
  - table
  - _self_
  - override /preprocessing@_global_.preprocessing: standard

name: transactions
generator: transactions  # stands in when there is no path
generated_rows: 50000    # the study's size

file: transactions_data.csv  # the main table
id: id                       # names rows in predictions and reports
joins:                       # each matches `column` of the main table with `key` of its `file`
  cards: {file: cards_data.csv, column: card_id, key: id}
  users: {file: users_data.csv, column: client_id, key: id}
  # A JSON map from id to label, whose `values` we name. It is `partial`: a third have no label.
  labels: {file: train_fraud_labels.json, column: id, key: id, values: is_fraud, partial: true}
money: [amount, per_capita_income, yearly_income, total_debt, credit_limit]  # written as $14.57

target: amount    # in dollars
log_target: true  # model log(1 + amount)
features: [per_capita_income, yearly_income, credit_limit, credit_score, current_age]  # the study's

# In order, each rule drops the rows whose `column` is blank or filled, or is equal to, different
# from, below or above `value`. A rule set to null is off.
cleaning:
  errors: {column: errors, drop_if: filled}
  fraud: {column: is_fraud, drop_if: equal, value: "Yes"}  # unlabelled counts as not fraud
  dark_web: {column: card_on_dark_web, drop_if: equal, value: "Yes"}
  refunds: {column: amount, drop_if: below, value: 0}      # they have no logarithm
  # experiment=paper_descent sets {column: zip, drop_if: blank}, as the study did. That removes
  # every online and foreign purchase.
  blank_zip: null

outliers:  # the study's filter, on training rows only
  columns: [amount, per_capita_income, credit_limit]
  sigmas: 3  # standard deviations from the mean
