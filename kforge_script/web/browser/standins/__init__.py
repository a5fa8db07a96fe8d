"""What we use of two compiled packages that Pyodide lacks, backed by the noble libraries.

The site installs each module here under its package's name.
"""
