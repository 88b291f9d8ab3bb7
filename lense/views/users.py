import re

from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.models import Group, User
from django.core.paginator import Paginator
from django.db.models.functions import Lower
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from lense.accounts import users
from lense.config.edits import get_edited_value
from lense.core.errors import ConflictError, InvalidInputError
from lense.web.access import get_page_caller, require_admin

PAGE_SIZE = 50


@require_admin
def list_users(request: HttpRequest) -> HttpResponse:
    field_error = None
    if request.method == "POST":
        try:
            new_user = users.add_user(
                request.POST.get("username", ""),
                password=request.POST.get("password", ""),
                role=request.POST.get("role", "member"),
                caller=get_page_caller(request),
            )
        except users.InvalidFieldError as error:
            field_error = error
        else:
            messages.success(request, f"{new_user.username} can now sign in with the password you chose.")
            return redirect("people")
    matching_users = User.objects.filter(username__icontains=request.GET.get("q", "").strip().replace("\0", ""))
    paginator = Paginator(matching_users.order_by(Lower("username")).prefetch_related("groups"), PAGE_SIZE)
    page = paginator.get_page(request.GET.get("page"))
    context = {
        "problem": field_error,
        "page": page,
        "rows": [(user, users.get_role(user), users.get_group_names(user)) for user in page],
        "roles": users.ROLES,
        "role": request.POST.get("role", "member"),
    }
    return render(request, "accounts/users.html", context, status=422 if field_error else 200)


@require_admin
def edit_user(request: HttpRequest, user_id: int) -> HttpResponse:
    user, field_error = get_object_or_404(User, pk=user_id), None
    if request.method == "POST":
        try:
            messages.success(request, _apply_user_action(request, user))
            caller_id = get_page_caller(request).authenticated_user.pk
            is_still_admin = User.objects.filter(pk=caller_id, is_superuser=True).exists()
            return redirect("people" if is_still_admin else "account")
        except users.InvalidFieldError as error:
            field_error = error
        except ConflictError as error:
            messages.error(request, str(error))
            return redirect("person", user_id)
    role, groups = users.get_role(user), ", ".join(users.get_group_names(user))
    context = {
        "problem": field_error,
        "account": user,
        "roles": users.ROLES,
        "role": request.POST.get("role", role),
        "groups": request.POST.get("groups", groups),
        "original_role": request.POST.get("was:role", role),
        "original_groups": request.POST.get("was:groups", groups),
        "deletion_summary": users.describe_deletion(user),
        "known_groups": Group.objects.exclude(name=users.AUDITOR_GROUP_NAME).order_by("name"),
        "is_last_admin": users.is_last_admin(user),
    }
    return render(request, "accounts/user.html", context, status=422 if field_error else 200)


def _apply_user_action(request: HttpRequest, user: User) -> str:
    caller, name = get_page_caller(request), user.username
    match request.POST.get("action"):
        case "save":
            groups, original_groups = request.POST.get("groups"), request.POST.get("was:groups")
            is_replacement = groups is not None and original_groups is None
            users.update_user(
                user,
                role=get_edited_value(request.POST, "role"),
                groups=_split_names(groups),
                original_groups=None if is_replacement else _split_names(original_groups),
                caller=caller,
            )
            return f"The changes to {name} are saved."
        case "password":
            users.set_password(user, request.POST.get("password", ""), caller=caller)
            if user == caller.authenticated_user:
                update_session_auth_hash(request, user)
            return f"{name} has a new password."
        case "activate" | "deactivate" as action:
            users.set_user_active(user, action == "activate", caller=caller)
            return f"{name} is {action}d."
        case "delete":
            return " ".join([f"{name} is deleted.", *users.delete_user(user, caller=caller)])
    raise InvalidInputError("Choose what to do with this user.")


def _split_names(text: str | None) -> list[str]:
    return re.split(r"[,;\n]", text or "")
