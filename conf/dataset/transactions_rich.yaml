# The same rows as `transactions`, with what is known about each purchase as well as the buyer.
defaults: [transactions, _self_]

name: transactions_rich
features:  # date.hour is one of the calendar features of `date`
  [per_capita_income, yearly_income, credit_limit, credit_score, current_age, total_debt, gender,
   card_type, card_brand, mcc, use_chip, merchant_state, date.hour, client_id, merchant_id]
categories: [mcc, client_id, merchant_id]  # codes, not quantities
