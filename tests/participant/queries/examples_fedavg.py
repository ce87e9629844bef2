from hypothesis import strategies as st

from shared.queries.moments import FraudMoments
from tests.participant.queries.hostile import COLUMNS, encoders

STRATEGIES = {FraudMoments: st.builds(FraudMoments, inputs=st.just(COLUMNS), encoder=encoders)}
