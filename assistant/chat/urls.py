from django.urls import path

from assistant.chat.views import actions, exports, pages, sources

CONVERSATION_ROUTE = "c/<uuid:conversation_id>"
MESSAGE_ROUTE = "m/<uuid:message_id>"

urlpatterns = [
    path("", pages.show_chat, name="chat"),
    path("c/list", pages.list_conversations, name="chat_list"),
    path("c/ask", actions.submit_question, name="chat_ask"),
    path("c/settle", actions.resolve_approvals, name="chat_settle"),
    path(CONVERSATION_ROUTE, pages.show_conversation, name="conversation"),
    path(f"{CONVERSATION_ROUTE}/updates", pages.poll_updates, name="chat_updates"),
    path(f"{CONVERSATION_ROUTE}/rename", actions.rename_conversation, name="chat_rename"),
    path(f"{CONVERSATION_ROUTE}/delete", actions.delete_conversation, name="chat_delete"),
    path(f"{CONVERSATION_ROUTE}/export.md", exports.export_markdown, name="chat_markdown"),
    path(f"{CONVERSATION_ROUTE}/export.json", exports.export_json, name="chat_json"),
    path(f"{CONVERSATION_ROUTE}/print", exports.show_print_page, name="chat_print"),
    path(f"{CONVERSATION_ROUTE}/recheck/<int:source_number>", sources.recheck_source, name="chat_recheck"),
    path(f"{MESSAGE_ROUTE}/earlier", pages.list_earlier_messages, name="chat_earlier"),
    path(f"{MESSAGE_ROUTE}/edit", actions.edit_question, name="chat_edit"),
    path(f"{MESSAGE_ROUTE}/regenerate", actions.regenerate_answer, name="chat_regenerate"),
    path(f"{MESSAGE_ROUTE}/retry", actions.retry_answer, name="chat_retry"),
    path(f"{MESSAGE_ROUTE}/search-and-quote", actions.create_extractive_answer, name="chat_search_and_quote"),
    path(f"{MESSAGE_ROUTE}/stop", actions.stop_answer, name="chat_stop"),
    path(f"{MESSAGE_ROUTE}/show", actions.show_version, name="chat_show"),
    path(f"{MESSAGE_ROUTE}/text", exports.export_answer_text, name="chat_text"),
    path(f"{MESSAGE_ROUTE}/passage/<int:source_number>", sources.show_passage, name="chat_passage"),
    path(f"{MESSAGE_ROUTE}/step/<uuid:step_id>", sources.show_step, name="chat_step"),
    path(f"{MESSAGE_ROUTE}/also", sources.list_uncited_sources, name="chat_also"),
    path(f"{MESSAGE_ROUTE}/suggestions", sources.show_search_suggestions, name="chat_suggestions"),
]
