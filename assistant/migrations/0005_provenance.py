from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("assistant", "0004_namespace_sharing"),
    ]

    operations = [
        migrations.AddField(
            model_name="message",
            name="document_ids",
            field=models.JSONField(default=list),
        ),
        migrations.AddField(
            model_name="message",
            name="previous_text",
            field=models.TextField(default=""),
        ),
        migrations.AddField(
            model_name="message",
            name="sensitivity",
            field=models.CharField(
                choices=[("public", "Public"), ("pasted", "Pasted"), ("private", "Private")],
                default="private",
                max_length=7,
            ),
        ),
        migrations.AddField(
            model_name="message",
            name="token_id",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="source",
            name="private",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="step",
            name="document_ids",
            field=models.JSONField(default=list),
        ),
    ]
