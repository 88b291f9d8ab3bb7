"""A migration that is added after a backup was made, in a copy of the `lense` package."""

import shutil
import sys

import pytest

from tests.fixtures.installation import ROOT
from tests.upgrades.environment import FIXTURE_DIRECTORY, Environment

pytestmark = pytest.mark.timeout(240)

# Like most data migrations, it names no database. On SQLite its AlterField rebuilds the table.
MIGRATION = """
from django.db import migrations, models
from django.db.models.functions import Concat

def rename_tokens(apps, schema_editor):
    apps.get_model("lense", "Token").objects.update(name=Concat("name", models.Value("+")))

class Migration(migrations.Migration):
    dependencies = [("lense", "{previous_migration}")]
    operations = [
        migrations.AlterField("token", "name", models.CharField(max_length=101)),
        migrations.RunPython(rename_tokens),
    ]
"""


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_data_migration_runs_once_on_the_backup_and_never_on_the_live_rows(tmp_path, database):
    migrations_directory = shutil.copytree(ROOT / "lense", tmp_path / "lense") / "migrations"
    previous_migration = max(migrations_directory.glob("0*.py")).stem
    (migrations_directory / "9999_rename_tokens.py").write_text(MIGRATION.format(previous_migration=previous_migration))
    with Environment(tmp_path, database, command=(sys.executable, "-m", "lense"), PYTHONPATH=str(ROOT)) as environment:
        environment.installation.run_command("restore", str(FIXTURE_DIRECTORY / "sqlite/backup.zip"))
        environment.installation.run_command(
            "backup", "migrated.zip"
        )  # from PostgreSQL, this migrates an empty SQLite file
        environment.installation.run_command("token", "admin", "--label", "new")
        tokens = environment.run_python("print(list(Token.objects.order_by('pk').values_list('pk', 'name')))")
    assert tokens == str([(1, "Command line+"), (2, "Command line+"), (4, "new")])  # token 3 was deleted
