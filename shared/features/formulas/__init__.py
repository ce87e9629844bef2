"""A formula gives one value for each moment asked about, or a line of them for each window. NaN is a blank."""
