"""Pushes conversation changes and streamed answer text to one chat page."""

import asyncio
from collections.abc import Awaitable, Callable
from uuid import UUID

from django.contrib.auth.models import User
from django.template.loader import render_to_string
from django.utils.html import format_html

from assistant.answers import streaming
from assistant.chat import synchronization
from assistant.chat.view_models import MessageView, load_message_views
from assistant.citations.incremental_renderer import IncrementalRenderer
from assistant.conversations.models import Message
from lense.core import database, events

type SendCallback = Callable[[str], Awaitable[None]]

FRAME_INTERVAL_SECONDS = 0.04
KEEP_ALIVE_SECONDS = 10
MAX_INLINE_RENDER_LENGTH = 4000  # longer text is rendered off the event loop


def _render_progress(answer: Message) -> tuple[MessageView, str]:
    [message_view] = load_message_views(answer.conversation_id, [answer.id])
    context = {"message_view": message_view, "message": answer, "oob": True}
    return message_view, render_to_string("chat/progress.html", context)


class FragmentStreamer:
    """Buffers an answer's updates, and sends at most one frame of fragments per FRAME_INTERVAL_SECONDS."""

    def __init__(self, message_view: MessageView, send: SendCallback) -> None:
        self._message_view, self._send = message_view, send
        self._update_event = asyncio.Event()
        self._renderer: IncrementalRenderer | None = None  # None until the first frame, which replaces the page's text
        self._text, self._activity = "", ""
        self._steps_changed = self._restarted = False

    def buffer_update(self, update: streaming.AnswerUpdate) -> None:
        match update.type:
            case "text":
                self._text += update.text
                self._activity = self._activity if self._renderer else "Writing the answer"
            case "restart":
                self._text, self._restarted = "", True
            case "activity":
                self._activity = update.activity
            case "step":
                self._steps_changed = True
        self._update_event.set()

    async def send_frames(self) -> None:
        while True:
            await self._update_event.wait()
            self._update_event.clear()
            steps_html = await self._render_steps()
            had_text = bool(self._text)
            await self._send(steps_html + self._render_activity() + await self._render_text())
            if had_text:  # the first word is never delayed
                await asyncio.sleep(FRAME_INTERVAL_SECONDS)

    async def _render_steps(self) -> str:
        """Reload the steps. Call this before rendering text, which may cite the sources that they add."""
        html = ""
        while self._steps_changed:
            self._steps_changed = False
            self._message_view, html = await database.run_in_reader_pool(_render_progress, self._message_view.message)
        if html and self._renderer:
            self._renderer.renderer.sources = self._message_view.citable_sources
            self._renderer.renderer.links = self._message_view.links
        return html

    def _render_activity(self) -> str:
        activity, self._activity = self._activity, ""
        return self._format_fragment("innerHTML", "activity", activity) if activity else ""

    async def _render_text(self) -> str:
        if not (self._text or self._restarted):
            return ""
        is_first = self._restarted or not self._renderer
        if is_first or not self._renderer:
            self._renderer = IncrementalRenderer(self._message_view.create_renderer())
        text, self._text, self._restarted = self._text, "", False
        if len(text) > MAX_INLINE_RENDER_LENGTH:
            frame = await asyncio.to_thread(self._renderer.append_text, text)
        else:
            frame = self._renderer.append_text(text)
        html = self._format_fragment("innerHTML", "tail", frame.tail_html)
        if is_first or frame.finalized_html:
            return (
                self._format_fragment("innerHTML" if is_first else "beforeend", "settled", frame.finalized_html) + html
            )
        return html

    def _format_fragment(self, swap_style: str, id_prefix: str, content: str) -> str:
        target_id = f"{id_prefix}-{self._message_view.message.id}"
        return format_html('<div hx-swap-oob="{}:#{}">{}</div>', swap_style, target_id, content)


async def _stream_answer_fragments(message_view: MessageView, send: SendCallback) -> None:
    streamer = FragmentStreamer(message_view, send)
    async with asyncio.TaskGroup() as group:
        send_task = group.create_task(streamer.send_frames())
        async for update in streaming.stream_answer_updates(message_view.message):
            streamer.buffer_update(update)
        send_task.cancel()


async def push_conversation_updates(user: User, conversation_id: UUID, fingerprint: str, send: SendCallback) -> None:
    """Push changes since `fingerprint` until cancelled or the conversation is deleted. "" is a keep-alive."""
    while True:
        async with events.subscribe_to_topic(streaming.get_conversation_topic(conversation_id)) as subscription:
            changes = await database.run_in_reader_pool(
                synchronization.render_changes, user, conversation_id, fingerprint
            )
            await send(changes.html)
            last_view, fingerprint = changes.last_view, changes.last_fingerprint
            if not (last_view and last_view.message.status == Message.Status.RUNNING):
                # A page that may have missed an event reconnects, so an idle socket needs no queries.
                while not await subscription.receive_event(KEEP_ALIVE_SECONDS):
                    await send("")
                continue
        await _stream_answer_fragments(last_view, send)
        fingerprint = str(last_view.message.id)  # after streaming, no fingerprint matches the page's text
