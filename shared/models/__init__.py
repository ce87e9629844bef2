"""The models as data, each able to score a matrix of raw values with numpy alone."""
