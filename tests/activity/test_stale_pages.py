"""Prices and caps, saved from a page that was left open."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from activity.models import Cap, Entry, ModelPrice, SearchPrice


def test_a_stale_prices_page_applies_only_its_edits(open_page, admin, model, search):
    SearchPrice.objects.create(name="paid", per_thousand=2)
    ModelPrice.objects.create(name="scripted", input_per_million=1, output_per_million=2)
    page = open_page(admin, "/admin/activity/searchprice/")
    SearchPrice.objects.update(per_thousand=3)
    ModelPrice.objects.update(input_per_million=5)
    ModelPrice.objects.create(name="newer", input_per_million=6, output_per_million=7)
    page.get_by_label("scripted, output per million").fill("-1")
    page.get_by_role("button", name="Save").click()
    page.get_by_text("greater than or equal to 0").wait_for()
    page.get_by_label("scripted, output per million").fill("9")
    page.get_by_role("button", name="Save").click()
    page.get_by_text("New prices apply").wait_for()
    assert list(SearchPrice.objects.values_list("name", "per_thousand")) == [("paid", 3)]
    model_prices = ModelPrice.objects.values_list("name", "input_per_million", "output_per_million")
    assert sorted(model_prices) == [("newer", 6, 7), ("scripted", 5, 9)]


def test_a_stale_cap_page_applies_only_its_edits(open_page, admin, user):
    cap = Cap.objects.create(person=user, amount=100)
    page = open_page(admin, f"/admin/activity/cap/{cap.pk}/change/")
    Cap.objects.update(amount=5, person=admin)
    page.get_by_label("Each").select_option("Month")
    page.get_by_role("button", name="Save", exact=True).click()
    page.get_by_text("changed successfully").wait_for()
    assert list(Cap.objects.values_list("person", "period", "amount")) == [(admin.pk, "month", 5)]


def test_a_stale_cap_page_is_validated_against_the_stored_values(open_page, admin, user):
    cap = Cap.objects.create(person=user, measure="spend", amount=3)
    page = open_page(admin, f"/admin/activity/cap/{cap.pk}/change/")
    Cap.objects.update(measure="searches")
    page.get_by_label("Amount").fill("2.50")
    page.get_by_role("button", name="Save", exact=True).click()
    page.get_by_text("whole numbers").wait_for()
    assert list(Cap.objects.values_list("measure", "amount")) == [("searches", 3)]


@pytest.mark.parametrize("bulk", [False, True])
def test_concurrent_cap_deletions_are_recorded_once(create_page_client, admin, user, bulk):
    cap, session = Cap.objects.create(person=user, amount=5), create_page_client(admin)
    path = "/admin/activity/cap/" if bulk else f"/admin/activity/cap/{cap.pk}/delete/"
    fields = {"post": "yes", "action": "delete_selected", "_selected_action": cap.pk}
    with ThreadPoolExecutor(6) as pool:
        statuses = {response.status_code for response in pool.map(lambda _: session.post(path, data=fields), range(6))}
    assert (statuses, Entry.objects.filter(outcome="removed").count()) == ({302}, 1)
