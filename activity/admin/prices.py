"""The price form. An empty field means the list price."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from django import forms
from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern

from activity import ledger, prices
from activity.actions import LedgerAction
from activity.admin.base import CustomViewAdmin, build_caller
from activity.models import ModelPrice, SearchPrice
from lense.config.store import load_config
from lense.core.caller import Caller
from lense.core.models import Installation
from lense.llm import model_registry


class _PriceField(forms.DecimalField):
    def __init__(self, label: str, list_price: float, override: Decimal | None) -> None:
        widget = forms.TextInput({"inputmode": "decimal", "placeholder": f"{list_price:g}", "aria-label": label})
        initial = None if override is None else f"{override.normalize():f}"
        super().__init__(required=False, min_value=0, max_digits=10, decimal_places=4, initial=initial, widget=widget)
        self.show_hidden_initial = True  # `changed_data` then compares with the rendered price, not the stored one

    def to_python(self, value: Any) -> Any:
        return super().to_python((value or "").strip().removeprefix("$"))


@dataclass(frozen=True)
class _PricedItem:
    """A provider or model, and the list price for each price column of its table."""

    model_class: type[SearchPrice] | type[ModelPrice]
    name: str
    list_prices: dict[str, float]

    def get_field_name(self, column: str) -> str:
        return f"{self.name}:{column}"


def _list_priced_items() -> list[_PricedItem]:
    config = load_config()
    configured_models = sorted(model_registry.get_configured_models(config), key=lambda model: model.is_vendor_endpoint)
    token_prices = {name: prices.TokenPrice() for name in ModelPrice.objects.values_list("name", flat=True)}
    token_prices |= {model.name: prices.get_list_price(model) for model in configured_models}
    for provider, get_model_name in prices.SEARCH_MODELS.items():
        if name := get_model_name(config):
            token_prices[name] = prices.get_vendor_list_price(provider, name)
    return [
        *(_PricedItem(SearchPrice, name, {"per_thousand": price}) for name, price in prices.SEARCH_LIST_PRICES.items()),
        *(
            _PricedItem(ModelPrice, name, {"input_per_million": price.input, "output_per_million": price.output})
            for name, price in token_prices.items()
        ),
    ]


class _PricesForm(forms.Form):
    def __init__(self, data: Any) -> None:
        super().__init__(data)
        self._priced_items = _list_priced_items()
        self._priced_items.sort(key=lambda item: (item.name in prices.PROVIDER_SIDE_SEARCH_PRICES, item.name))
        for item in self._priced_items:
            override = item.model_class.objects.filter(name=item.name).first()
            for column, list_price in item.list_prices.items():
                label = f"{item.name}, {column.replace('_', ' ')}"
                field = _PriceField(label, list_price, getattr(override, column, None))
                self.fields[item.get_field_name(column)] = field

    def get_rows(self, model_class: type[SearchPrice] | type[ModelPrice]) -> list[tuple[str, list[forms.BoundField]]]:
        items = (item for item in self._priced_items if item.model_class is model_class)
        return [(item.name, [self[item.get_field_name(column)] for column in item.list_prices]) for item in items]

    @transaction.atomic
    def save(self, caller: Caller) -> None:
        Installation.acquire_lock()
        for item in self._priced_items:
            edited_columns = [column for column in item.list_prices if item.get_field_name(column) in self.changed_data]
            if not edited_columns:
                continue
            override = item.model_class.objects.filter(name=item.name).first()
            overrides = {column: getattr(override, column, None) for column in item.list_prices}
            overrides |= {column: self.cleaned_data[item.get_field_name(column)] for column in edited_columns}
            item.model_class.objects.filter(name=item.name).delete()
            if any(price is not None for price in overrides.values()):
                values = item.list_prices | {column: price for column, price in overrides.items() if price is not None}
                item.model_class.objects.create(name=item.name, **values)
            ledger.record_event(caller, LedgerAction.SETTINGS_CHANGE, "ok", detail=f"price of {item.name}")


class PriceAdmin(CustomViewAdmin):
    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return request.user.is_superuser

    def get_urls(self) -> list[URLPattern]:
        return [self.build_url_pattern("", self.edit_prices, "changelist")]

    def edit_prices(self, request: HttpRequest) -> HttpResponse:
        form = _PricesForm(request.POST if request.method == "POST" else None)
        if form.is_valid():
            form.save(build_caller(request))
            messages.success(request, "Saved. New prices apply from the next call.")
            return redirect("admin:activity_searchprice_changelist")
        tables = {"searches": form.get_rows(SearchPrice), "models": form.get_rows(ModelPrice)}
        return self.render_page(request, "prices", title="Prices", hosted=prices.PROVIDER_SIDE_SEARCH_PRICES, **tables)
