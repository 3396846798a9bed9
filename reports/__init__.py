"""The run record, and all that is made from it. The file formats are public; this code is not."""
