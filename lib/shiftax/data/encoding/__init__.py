"""From a table's numbers, words and blanks to the matrix that the methods take."""
