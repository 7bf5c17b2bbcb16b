"""What an asker is offered: fitted to them and to what they have typed, and without what others keep private.

completion   finishes a word or a phrase; `keyboard` reads what is typed, `folding` finds the words that fit,
             and `spelling_out` serves models whose tokens are smaller than words
personal     the predictor that has the author's and the thread's words among its experts
offers       takes the best words that an asker has not blocked, that `privacy` lets them see, and that are
             not there only because of one message, as `consensus` judges
             (`secrets` says what looks like one, and `sources` which messages hold a phrase)
authorship   who wrote which word, kept up as messages come and go
"""
