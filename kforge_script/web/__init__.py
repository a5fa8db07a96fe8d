"""The step-through view, and a static site that runs this package in a browser, on Pyodide."""
