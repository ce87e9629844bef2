import json

import pytest

from shared.errors import Conflict, SettingsError
from tests.hosted import Hosted, command


def test_runs_are_created_reviewed_and_cancelled_from_the_command_line(tmp_path):
    with Hosted(tmp_path) as hosted:
        homes = [hosted.join(name) for name in ("east", "north", "west")]
        (rules := tmp_path / "run.toml").write_text('review.rules = [{ feature = "amount", sign = "negative" }]')

        def staff(*words):
            return command(*words, "--credential", hosted.credential)

        def create(*flags):
            schema = homes[0].folder / "schema.json"
            return staff("run", "create", schema, "--rounds", 2, "--config", rules, *flags).stdout.strip()

        def held(run):
            assert hosted.finish(run, *homes).state == "held"
            return json.loads(staff("review", "list", "--json").stdout)[0]["number"]

        run = create("--name", "first\xa0run")
        version = held(run)
        assert staff("run", "watch", run).exit_code == 3
        assert "fedvigil review list" in staff("run", "show", run).output
        assert json.loads(staff("run", "show", run, "--json").stdout)["name"] == "first\xa0run"
        assert "amount" in staff("review", "list").output
        with pytest.raises(SettingsError, match="reason"):
            staff("review", "approve", run, version, "--reason", " ")
        staff("review", "exclude", run, version, "west", "--reason", "odd release")
        while hosted.finish(run, *homes).state == "held":
            staff("review", "approve", run, held(run), "--reason", "the rule is wrong")
        assert staff("run", "watch", run).exit_code == 0
        with pytest.raises(Conflict, match="already finished"):
            staff("run", "cancel", run)

        rejected = create("--bank", "east")
        staff("review", "reject", rejected, held(rejected), "--reason", "no\x1b[2J")
        watched = staff("run", "watch", rejected)
        assert (watched.exit_code, "\x1b" in watched.output, r"no\x1b[2J" in watched.output) == (1, False, True)

        staff("run", "cancel", create())
        states = [(run["name"], run["state"]) for run in json.loads(staff("run", "list", "--json").stdout)]
        assert states == [("first\xa0run", "finished"), (None, "cancelled"), (None, "cancelled")]
        assert "excluded by operator" in staff("run", "show", run).output
        assert staff("review", "list").output == "Nothing awaits review.\n"
