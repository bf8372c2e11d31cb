"""The sites that `classify` is measured on, and the fitting of its networks."""
