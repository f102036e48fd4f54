"""`compare` and `tune`. Begin with compare.py.

A setting such as `@dropout=0.3` is parsed in methods.py, gets its place among the other flags in
resolve.py, and becomes part of a fairseq-train command in runs.py.
"""
