"""Registers the ledger, prices and caps. Conversations, documents, tokens and settings are deliberately excluded."""

from django.contrib import admin

from activity.admin.caps import CapAdmin
from activity.admin.entries import EntryAdmin
from activity.admin.prices import PriceAdmin
from activity.models import Cap, Entry, SearchPrice

admin.site.register(Entry, EntryAdmin)
admin.site.register(SearchPrice, PriceAdmin)
admin.site.register(Cap, CapAdmin)
