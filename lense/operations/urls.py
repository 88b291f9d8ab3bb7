from django.urls import path

from lense.operations import views

urlpatterns = [
    path("metrics", views.export_metrics),
    path("status/", views.show_status, name="status"),
    path("status/address", views.explain_url, name="status_address"),
    path("status/checks/<slug:slug>", views.run_check, name="status_check"),
]
