"""Result tables, plots and the HTML report."""
