import pytest

from tests.upgrades.environment import UpgradedEnvironment

# (what is opened, the database that the released version wrote it from, the database that runs now)
UPGRADE_PATHS = [
    ("data_directory", "sqlite", "sqlite"),
    ("data_directory", "postgresql", "postgresql"),
    ("backup", "sqlite", "sqlite"),
    ("backup", "sqlite", "postgresql"),
    ("backup", "postgresql", "sqlite"),
    ("backup", "postgresql", "postgresql"),
]


@pytest.fixture(scope="module", params=UPGRADE_PATHS, ids="-".join)
def upgraded(request, tmp_path_factory):
    """This version, serving data that the released version wrote. A module's tests share it, in file order."""
    artifact, source_database, target_database = request.param
    with UpgradedEnvironment(tmp_path_factory.mktemp("upgraded"), target_database) as environment:
        load = environment.restore_backup if artifact == "backup" else environment.load_data_directory
        load(source_database)
        yield environment
