"""Reading labelled data into typed columns, a target and one fair order of examples."""
