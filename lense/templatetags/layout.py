"""Built-in template tags and filters, available without `{% load %}`."""

from django.template import Library, RequestContext
from django.templatetags.static import static
from django.utils.html import format_html
from django.utils.safestring import mark_safe

from lense.web import navigation

register = Library()


@register.simple_tag(name="icon")
def render_icon(name: str) -> str:
    """Render symbol `name` of static/icons/sprite.svg. It is aria-hidden, so it needs an adjacent label."""
    markup = '<svg class="icon" aria-hidden="true"><use href="{}#{}"/></svg>'
    return format_html(markup, static("icons/sprite.svg"), name)


@register.simple_tag(takes_context=True, name="current_under")
def render_aria_current(context: RequestContext, url: str) -> str:
    """Return the aria-current attribute if the request path is `url` or below it."""
    is_under = f"{context['request'].path}/".startswith(f"{url.rstrip('/')}/")
    return mark_safe(' aria-current="true"') if is_under else ""


@register.simple_tag(takes_context=True, name="settings_links")
def get_settings_links(context: RequestContext) -> dict[str, list[tuple[str, str]]]:
    return navigation.get_links_by_heading(context["request"].user)


@register.filter("about")
def get_field_error(error: object, field: str) -> str:
    """Return the message of `error` if it belongs to `field`, or else an empty string."""
    return str(error) if getattr(error, "field", None) == field else ""
