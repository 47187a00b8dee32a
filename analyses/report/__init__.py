"""The report: one offline HTML file, with its tables and figures beside it, from stored results."""
