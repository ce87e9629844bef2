import re
from contextlib import ExitStack

import pytest

from coordinator.access.principals import add_principal
from tests.coordinator.audit.eventful import found, write
from tests.coordinator.audit.serving import serving


class Site:
    """A consortium with staff in every role, and its dashboard."""

    def __init__(self, group, client):
        self.group, self.client = group, client
        self.address = f"{client.base_url}/dashboard".replace("//dashboard", "/dashboard")

    def sign_in(self, name):
        self.client.cookies.clear()
        response = self.client.post("/dashboard/login", data={"token": self.group.tokens[name]})
        assert response.status_code == 303
        self.form_key = re.search(r'name="form_key" value="(\w+)"', self.get("/banks").text)[1]
        return response

    def get(self, path="", **asked):
        return self.client.get(f"/dashboard{path}", params=asked or None)

    def post(self, path, headers=None, **form):
        return self.client.post(f"/dashboard{path}", data={"form_key": self.form_key} | form, headers=headers)


@pytest.fixture
def site(tmp_path):
    with ExitStack() as exits:
        group = exits.enter_context(found(tmp_path))
        for role in ("auditor", "reviewer"):
            group.tokens[role] = write(group, add_principal, "operator", role, role)
        yield Site(group, exits.enter_context(serving(group.database)))
