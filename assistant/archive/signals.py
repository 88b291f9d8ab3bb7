from django.contrib.auth.models import Group, User
from django.db.models.signals import pre_delete

from assistant.archive.contributions import move_contributions_to_owners
from assistant.archive.models import Document, Namespace
from lense.accounts.signals import user_deleting, user_deletion_previewed
from lense.core.background_tasks import register_service
from lense.core.models import Installation


def _soft_delete_document(instance: Document, **kwargs: object) -> None:
    """Blank the sources of a document that is deleted by cascade from its owner or its namespace."""
    from assistant.archive.deletion import soft_delete_documents

    soft_delete_documents(Document.objects.filter(pk=instance.pk))


def _move_group_contributions(instance: Group, **kwargs: object) -> None:
    Installation.acquire_lock()
    for namespace in Namespace.objects.filter(group=instance):
        move_contributions_to_owners(namespace)


def _move_user_contributions(user: User, **kwargs: object) -> None:
    for namespace in user.namespaces.all():
        move_contributions_to_owners(namespace)


def _describe_user_deletion(user: User, **kwargs: object) -> list[str]:
    from assistant.archive.deletion import describe_user_deletion

    return describe_user_deletion(user)


def connect_signals() -> None:
    pre_delete.connect(_soft_delete_document, sender=Document)
    pre_delete.connect(_move_group_contributions, sender=Group)
    user_deleting.connect(_move_user_contributions)
    user_deletion_previewed.connect(_describe_user_deletion)
    register_service("assistant.archive.deletion.run_document_cleanup_loop")
    register_service("assistant.archive.help_index.preload_help_index")
