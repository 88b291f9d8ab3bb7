from django.apps import AppConfig


class AssistantConfig(AppConfig):
    name = "assistant"

    def ready(self) -> None:
        from assistant.archive import signals as archive
        from assistant.browser import signals as browser
        from assistant.chat import signals as chat
        from lense.core.background_tasks import register_service
        from lense.operations.registry import METRIC_COLLECTOR_PATHS, register_check

        for path in (
            "assistant.answers.runner.renew_leases",
            "assistant.answers.runner.take_over_answers",
            "assistant.answers.runner.handle_cancellations",
            "assistant.answers.streaming.handle_replay_requests",
            "assistant.answers.service.expire_approvals",
        ):
            register_service(path)
        register_check("models", "Models", "assistant.diagnostics.check_models", makes_external_call=True)
        METRIC_COLLECTOR_PATHS.append("assistant.diagnostics.collect_answer_metrics")
        for signals_module in (archive, browser, chat):
            signals_module.connect_signals()
