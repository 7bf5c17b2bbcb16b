"""Dividing one banquet among workers, and passing changes of counts between copies of it."""
