"""Schemathesis against the OpenAPI document: no request may cause a server error."""

import os

import pytest
import schemathesis
from hypothesis import given, settings
from schemathesis import GenerationMode

from tests.hosted import Hosted

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", "3"))


@pytest.mark.timeout(80 * EXAMPLES)
def test_no_generated_request_causes_a_server_error(tmp_path, postgres_url):
    """On PostgreSQL, which is stricter than SQLite about text and numbers."""
    with Hosted(tmp_path, database=postgres_url, settings="limits.stranger_calls_per_second = 1000") as hosted:
        home = hosted.join("north")
        run = hosted.finish(hosted.start(), home).id
        hosted.app.state.changes.close()  # so that no poll waits
        document = schemathesis.openapi.from_dict(hosted.call(None, "GET", "/openapi.json").json())
        # These use up the caller's token, so each gets a caller of its own.
        tokens = {
            "/v1/me/token": hosted.remote.add_staff("second", "operator").token,
            "/v1/bank/join": hosted.remote.invite("south").token,
            "/v1/bank/leave": hosted.join("west").membership.identity().credential.token,
        }
        member, statuses = home.membership.identity().credential.token, []
        for found in document.get_all_operations():
            operation = found.ok()
            token = tokens.get(operation.path, member if operation.path.startswith("/v1/bank/") else hosted.token)
            for mode in GenerationMode:
                fuzz(hosted, operation, mode, token, run, statuses)
        assert {200, 201, 404, 422} <= set(statuses)
        assert hosted.faults() == []
        print(f"{len(statuses)} requests")


def fuzz(hosted, operation, mode, token, run, statuses):
    if mode == GenerationMode.NEGATIVE and not (operation.body or operation.query or operation.path_parameters):
        return

    @settings(max_examples=EXAMPLES)
    @given(operation.as_strategy(generation_mode=mode))
    def attempt(case):
        if "run" in (case.path_parameters or {}) and mode == GenerationMode.POSITIVE and len(statuses) % 3:
            case.path_parameters["run"] = run
        response = case.call(hosted.url, headers={"Authorization": f"Bearer {token}"})
        statuses.append(response.status_code)
        assert response.status_code < 500, case.as_curl_command()

    attempt()
