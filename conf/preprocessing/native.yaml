# For models that take blanks and categories as they are.
name: native
impute: null
scale: false
categories: native
