"""What every model can do."""

from abc import abstractmethod

from shared.arrays import Floats
from shared.message import Message
from shared.schema import Inputs


class Model(Message):
    """`values` is rows × `inputs` as `Column` describes. It may hold blanks and infinities; results are finite."""

    inputs: Inputs

    @abstractmethod
    def margins(self, values: Floats) -> Floats:
        """Each row's log-odds of fraud, from that row alone."""

    @abstractmethod
    def explained(self, values: Floats) -> tuple[Floats, Floats]:
        """The margins, and their effects: rows × inputs, how far each input moves a row from a typical one."""

    def coefficients(self) -> dict[str, float]:
        """By input name, the change in log-odds for one typical spread of the input, where the model has one."""
        return {}
