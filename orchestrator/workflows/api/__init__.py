"""The commands as functions. Settings are a mapping, nested or with dotted keys.

A pandas DataFrame is accepted wherever a data file is. Its image names are relative to the working directory, or to
`images/` there.
"""
