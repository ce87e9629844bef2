import pytest

from coordinator.settings import CoordinatorSettings
from fedvigil.hosting.coordinator import CoordinatorHome
from fedvigil.hosting.participant import ParticipantHome
from fedvigil.hosting.settings import load_settings
from shared.errors import SettingsError, StorageError
from tests.hosted import command, write_bank


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ('url = "http://hub.example"', "plain HTTP is for loopback only"),
        ('url = "http://localhost:1"\nhost = "0.0.0.0"', "plain HTTP is for loopback only"),
        ('url = "https://hub.example"\ntls = false', "plain HTTP is for loopback only"),
        ('url = "https://user:hunter2@hub.example"', "no user, password"),
        ('url = "hub.example:8470"', "https://HOST"),
        ('url = "https://hub.example:99999"', "out of range"),
        ('url = "https://hub.example"\ndatabse = "postgresql://user:hunter2@host/name"', "databse"),
        ('url = "https://hub.example"\nprivate_key = "key.pem"', "no certificate"),
        ("url = ", "cannot be read as TOML"),
        ("", "there is no"),
    ],
)
def test_unsafe_or_mistaken_settings_are_refused_without_showing_a_secret(tmp_path, settings, words):
    (tmp_path / "coordinator.toml").write_text(settings)
    with pytest.raises(SettingsError, match=words) as refusal:
        load_settings(CoordinatorSettings, tmp_path, "coordinator")
    assert "hunter2" not in str(refusal.value)


def test_the_environment_wins_over_the_file_and_is_checked_as_strictly(tmp_path, monkeypatch):
    write_bank(tmp_path, policy="run_epsilon = 0.5\nlifetime_epsilon = 2")
    monkeypatch.setenv("FEDVIGIL_PARTICIPANT__POLICY__RUN_EPSILON", "0.25")
    monkeypatch.setenv("FEDVIGIL_PARTICIPANT__POLICY__COLUMNS", '["Amount"]')
    monkeypatch.setenv("FEDVIGIL_PARTICIPANT_PORT", "tcp://set-by-kubernetes")
    settings = ParticipantHome(tmp_path).settings
    policy = settings.policy
    assert (policy.run_epsilon, policy.lifetime_epsilon, policy.columns) == (0.25, 2, ("Amount",))
    assert (settings.data.path, settings.agreed_schema) == (tmp_path / "data.csv", tmp_path / "schema.json")
    for name, words in (("POLICY__REQUIRE_APROVAL", "require_aproval"), ("API__HOST", "loopback only")):
        with monkeypatch.context() as patch, pytest.raises(SettingsError, match=words):  # noqa: PT012
            patch.setenv(f"FEDVIGIL_PARTICIPANT__{name}", "bank.example")
            ParticipantHome(tmp_path)


def test_init_replaces_nothing_and_a_lost_key_or_database_is_not_made_anew(tmp_path):
    def init(*words):
        return command("coordinator", "init", "--home", tmp_path, *words).output

    assert "operator.json" in init("--url", "https://hub.example")
    made = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert init() == "Already set up.\n"
    with pytest.raises(SettingsError, match="another url"):
        init("--url", "https://other.example")
    assert made == {path: path.read_bytes() for path in tmp_path.iterdir()}

    command("coordinator", "renew", "--home", tmp_path)
    assert [path.name for path, content in made.items() if path.read_bytes() != content] == ["server.key"]

    (tmp_path / "coordinator.key").rename(tmp_path / "aside")
    with pytest.raises(SettingsError, match="put it back"):
        init()
    (tmp_path / "aside").rename(tmp_path / "coordinator.key")
    (tmp_path / "coordinator.db").unlink()
    with pytest.raises(StorageError, match="missing or empty"):
        CoordinatorHome(tmp_path).open()
    with pytest.raises(StorageError, match="missing or empty"):
        init()
