"""User management: accounts, roles and groups."""

from collections.abc import Iterable, Sequence

from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import Group, User
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import transaction

from lense.accounts.signals import send_account_changed, user_deleting, user_deletion_previewed
from lense.config.edits import merge_lists
from lense.core.caller import Caller
from lense.core.errors import ConflictError, InvalidInputError, NotFoundError
from lense.core.models import Installation

AUDITOR_GROUP_NAME = "Auditors"
MAX_NAME_LENGTH = 150
ROLES = {
    "member": "Asks questions and sees their own activity.",
    "auditor": "Also reads everyone's activity, but no conversation, document or key.",
    "admin": "Also changes settings and manages users.",
}


class InvalidFieldError(InvalidInputError):
    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field


def normalize_name(name: str) -> str:
    """Return the canonical form of `name`, for case-insensitive comparison."""
    return User.normalize_username(name.strip()).casefold()


def find_user_by_name(name: str) -> User | None:
    normalized_name = normalize_name(name)  # compared in Python, because SQLite folds case only in ASCII
    rows = User.objects.values_list("pk", "username")
    matching_ids = [pk for pk, username in rows if normalize_name(username) == normalized_name]
    return User.objects.filter(pk__in=matching_ids).first()


def get_user_by_name(name: str) -> User:
    if (user := find_user_by_name(name)) is None:
        raise NotFoundError(f"There is no user named “{name}”. Add them with: lense user add NAME")
    return user


def get_role(user: User) -> str:
    if user.is_superuser:
        return "admin"
    return "auditor" if any(group.name == AUDITOR_GROUP_NAME for group in user.groups.all()) else "member"


def get_group_names(user: User) -> list[str]:
    return sorted(group.name for group in user.groups.all() if group.name != AUDITOR_GROUP_NAME)


def is_last_admin(user: User) -> bool:
    return list(User.objects.filter(is_superuser=True, is_active=True).values_list("pk", flat=True)) == [user.pk]


def add_user(name: str, *, password: str | None, role: str = "member", caller: Caller) -> User:
    """With `password=None`, the user can authenticate only with tokens and single sign-on."""
    user = User(username=User.normalize_username(name.strip()))
    try:
        user.clean_fields(exclude=["password"])
    except ValidationError:
        message = f"A name has 1 to {MAX_NAME_LENGTH} letters, digits or @ . + - _ and no spaces."
        raise InvalidFieldError("username", message) from None
    user.set_password(None if password is None else _require_valid_password(password))
    with transaction.atomic():
        Installation.acquire_lock()
        if find_user_by_name(user.username):
            raise InvalidFieldError("username", f"There is already a user named “{user.username}”.")
        user.save()
        _assign_role_and_groups(user, role, groups=())
        send_account_changed(caller, "person.add", user)
    return user


@transaction.atomic
def update_user(
    user: User,
    *,
    role: str | None,
    groups: Sequence[str],
    original_groups: Sequence[str] | None = None,
    caller: Caller,
) -> None:
    """`role=None` keeps the role. With `original_groups`, only the difference between it and `groups` is applied."""
    _lock_and_reload_user(user)
    role = get_role(user) if role is None else role
    if original_groups is not None:
        stored_groups = get_group_names(user)
        groups = merge_lists(original=original_groups, edited=groups, stored=stored_groups, key=normalize_name)
    if role != "admin":
        _require_not_last_admin(user)
    original_role_and_groups = get_role(user), get_group_names(user)
    _assign_role_and_groups(user, role, groups)
    if original_role_and_groups != (get_role(user), get_group_names(user)):
        send_account_changed(caller, "person.change", user)


def set_password(user: User, password: str, *, caller: Caller) -> None:
    """Also invalidates the user's sessions."""
    password_hash = make_password(_require_valid_password(password))  # slow, so outside the lock
    with transaction.atomic():
        _lock_and_reload_user(user)
        user.password = password_hash
        user.save(update_fields=["password"])
        send_account_changed(caller, "person.password", user)


@transaction.atomic
def set_user_active(user: User, is_active: bool, *, caller: Caller) -> None:
    _lock_and_reload_user(user)
    if user.is_active == is_active:
        return
    if not is_active:
        _require_not_last_admin(user)
    user.is_active = is_active
    user.save(update_fields=["is_active"])
    send_account_changed(caller, "person.activate" if is_active else "person.deactivate", user)


def describe_deletion(user: User) -> list[str]:
    """Return sentences, with counts, that state what deleting `user` deletes and keeps."""
    return [line for _, lines in user_deletion_previewed.send(User, user=user) for line in lines or ()]


@transaction.atomic
def delete_user(user: User, *, caller: Caller) -> list[str]:
    """Return `describe_deletion(user)` as of the moment of deletion."""
    _lock_and_reload_user(user)
    _require_not_last_admin(user)
    summary = describe_deletion(user)
    user_deleting.send(User, user=user)
    send_account_changed(caller, "person.remove", user)
    user.delete()
    return summary


def _lock_and_reload_user(user: User) -> None:
    """Another request may have changed or deleted `user` since it was loaded."""
    Installation.acquire_lock()
    try:
        user.refresh_from_db()
    except User.DoesNotExist:
        raise NotFoundError(f"{user.username} has been deleted.") from None


def _require_not_last_admin(user: User) -> None:
    if is_last_admin(user):
        raise ConflictError(f"{user.username} is the only admin. Make someone else an admin first.")


def _require_valid_password(password: str) -> str:
    try:
        validate_password(password)
    except ValidationError as error:
        raise InvalidFieldError("password", error.messages[0]) from None
    return password


def _assign_role_and_groups(user: User, role: str, groups: Iterable[str]) -> None:
    if role not in ROLES:
        raise InvalidFieldError("role", f"A role is one of {', '.join(ROLES)}.")
    user.is_superuser = role == "admin"
    user.is_staff = role != "member"  # the ledger is in Django's admin
    user.save(update_fields=["is_superuser", "is_staff"])
    names = [name.strip() for name in groups if normalize_name(name) not in ("", normalize_name(AUDITOR_GROUP_NAME))]
    if role == "auditor":
        names.append(AUDITOR_GROUP_NAME)
    user.groups.set([_get_or_create_group(name) for name in names])
    if role == "admin":
        Installation.objects.update(has_had_admin=True)


def _get_or_create_group(name: str) -> Group:
    if len(name) > MAX_NAME_LENGTH or not name.isprintable():
        raise InvalidFieldError("groups", f"A group's name is one line of at most {MAX_NAME_LENGTH} characters.")
    matching_groups = (group for group in Group.objects.all() if normalize_name(group.name) == normalize_name(name))
    return next(matching_groups, None) or Group.objects.create(name=name)
