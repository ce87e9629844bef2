from sqlalchemy import update

from coordinator.database.tables import rounds
from coordinator.scheduler import allow_for_outage, scheduling
from tests.consortium import Consortium
from tests.hosted import eventually


def test_an_outage_longer_than_the_deadline_does_not_fail_the_run(tmp_path, database_location):
    with Consortium(tmp_path, location=database_location) as consortium:
        consortium.submit()
        consortium.step()
        with consortium.database.write() as transaction:
            an_hour_ago = {"opened_at": transaction.now - 3900, "deadline": transaction.now - 3600}
            transaction.connection.execute(update(rounds).filter_by(state="open").values(an_hour_ago))
        with scheduling(consortium.database):
            eventually(lambda: consortium.rounds()[-1].deadline > transaction.now or consortium.view().ended_at)
        assert consortium.finish().state == "finished"


def test_a_restart_moves_no_deadline_that_leaves_time_enough(tmp_path):
    with Consortium(tmp_path) as consortium:
        consortium.submit(round_seconds=3600)
        before = consortium.rounds()
        allow_for_outage(consortium.database)
        assert consortium.rounds() == before
