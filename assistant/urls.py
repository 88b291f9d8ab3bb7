from django.urls import include, path

urlpatterns = [path("", include(f"assistant.{package}.urls")) for package in ("chat", "archive", "browser")]
