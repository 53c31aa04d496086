"""Pages, tables and charts: views of results, for one HTML file or a notebook."""
