from django.urls import path

from assistant.archive.views import documents, help_pages, namespaces

urlpatterns = [
    path("documents", documents.list_documents, name="documents"),
    path("documents/add", documents.upload_document, name="add_document"),
    path("documents/save/<uuid:conversation_id>/<int:source_number>", documents.save_source, name="save_source"),
    path("documents/namespaces", namespaces.manage_namespaces, name="namespaces"),
    path("documents/namespaces/<uuid:namespace_id>", namespaces.manage_namespaces, name="change_namespace"),
    path("documents/namespaces/<uuid:namespace_id>/delete", namespaces.remove_namespace, name="delete_namespace"),
    path("documents/<uuid:document_id>", documents.show_document, name="document"),
    path("documents/<uuid:document_id>/file", documents.download_document, name="document_file"),
    path("documents/<uuid:document_id>/delete", documents.delete_document, name="delete_document"),
    path("help", help_pages.show_help_page, name="help"),
    path("help/<path:slug>", help_pages.show_help_page, name="help_page"),
]
