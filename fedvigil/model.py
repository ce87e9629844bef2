"""A trained model for Python programs, with scikit-learn's manners."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from participant.scoring.scorer import Scorer
from participant.tables import from_frame
from shared.arrays import Floats, Integers, sigmoid


class FraudModel:
    """It takes pandas or Polars frames of raw values. Columns go by name, so order and extra ones do not matter."""

    def __init__(self, scorer: Scorer) -> None:
        self._scorer = scorer
        self.file = scorer.file
        self.threshold = scorer.threshold
        self.classes_ = np.array([0, 1])
        self.feature_names_in_ = np.array([column.name for column in scorer.file.model.inputs], dtype=object)
        self.n_features_in_ = len(self.feature_names_in_)

    def decision_function(self, frame: Any) -> Floats:
        """Each row's log-odds of fraud."""
        return self._scorer.margins(from_frame(frame))

    def predict_proba(self, frame: Any) -> Floats:
        """Rows × 2; the second column is the score."""
        scores = sigmoid(self.decision_function(frame))
        return np.column_stack([1 - scores, scores])

    def predict(self, frame: Any) -> Integers:
        """1 for an alert: a score at or above `threshold`."""
        return (self.predict_proba(frame)[:, 1] >= self.threshold).astype(np.intp)

    def explain(self, frame: Any, reasons: int = 3) -> pl.DataFrame:
        """The columns that `fedvigil score` writes."""
        if self.threshold != self._scorer.threshold:
            self._scorer = Scorer(self.file, self.threshold)
        return self._scorer.score(from_frame(frame), reasons)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, Tags, TargetTags

        return Tags("classifier", TargetTags(required=False), classifier_tags=ClassifierTags(), requires_fit=False)


def load_model(path: str | os.PathLike[str], threshold: float | None = None) -> FraudModel:
    """Open a consortium model or a bank edition. `threshold` replaces the one that the run chose."""
    return FraudModel(Scorer.open(Path(path), threshold))
