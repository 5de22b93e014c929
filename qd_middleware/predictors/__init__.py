"""Query performance predictors: pure functions of gathered evidence."""
