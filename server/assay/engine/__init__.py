"""From a request to a report. Start reading at `actions/edit.py`.

actions/       one module for each thing that a user can ask for
request/       what a request's cursor, names and words mean
diagnosis/     the baseline, and the problem and goal that follow from it
solving/       the loop that takes one problem to an edit
questions/     what to ask the user, where no edit could be known to be right
verification/  the engine's only calls to the verifier
new_tests/     writing tests, and keeping those that catch a bug
"""
