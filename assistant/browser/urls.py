from django.urls import path

from assistant.browser import views

urlpatterns = [
    path("extension", views.show_extension_page, name="extension"),
    path("extension/lense-extension.zip", views.download_extension, name="download_extension"),
    path("extension/pair/<str:extension_id>", views.pair_extension, name="pair_extension"),
    path("extension/<int:token_id>/unpair", views.unpair_extension, name="unpair_extension"),
    path("extension/hello", views.handle_extension_handshake),
]
