"""One module for each page of the manual that is made from the code."""
