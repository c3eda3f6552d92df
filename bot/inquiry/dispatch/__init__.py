"""The one way to order trials, within the budgets and the retry policy."""
