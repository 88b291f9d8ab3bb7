from playwright.sync_api import expect

from assistant.archive.models import Document
from tests.assistant.archive.samples import LEASE

DROP_SCRIPT = """([name, text]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], name));
    document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}));
}"""


def build_file_payload(name, content):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": content}


def test_files_are_dropped_searched_opened_and_deleted(user, open_page):
    page = open_page(user, "/documents")
    page.set_input_files(
        "[type=file]",
        [build_file_payload("old.doc", b"\xd0\xcf\x11\xe0"), build_file_payload("a.txt", b"Parking is free.")],
    )
    page.evaluate(DROP_SCRIPT, ["lease.md", LEASE])
    expect(page.locator(".notice.bad")).to_contain_text("Save it as .docx", timeout=20_000)
    expect(page.locator("#documents a.name")).to_have_text(["lease.md", "a.txt"], timeout=20_000)
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_label("Delete a.txt").click()
    expect(page.locator("#documents a.name")).to_have_text(["lease.md"], timeout=20_000)
    page.get_by_role("searchbox").fill("notice periods")
    page.keyboard.press("Enter")
    page.get_by_role("link", name="lease.md").click()
    expect(page.locator("#at")).to_contain_text("three months")
    page.get_by_role("button", name="Delete").click()
    expect(page.get_by_text("No documents yet")).to_be_visible(timeout=20_000)


def test_files_attached_in_the_composer_reach_the_model_and_removed_ones_are_deleted(user, model, open_page):
    model.script = ["It is a lease [1]."]
    page = open_page(user, "/")
    page.evaluate(DROP_SCRIPT, ["mistake.txt", "Parking is free."])
    page.set_input_files("[type=file]", [build_file_payload("lease.md", LEASE.encode())])
    expect(page.locator("#composer [name=attachments]")).to_have_count(2, timeout=20_000)
    with page.expect_response("**/delete"):
        page.get_by_label("Remove mistake.txt").click()
    page.get_by_label("Your question").fill("What is this?")
    page.keyboard.press("Enter")
    expect(page.get_by_text("It is a lease").first).to_be_visible(timeout=20_000)
    expect(page.locator("#composer [name=attachments]")).to_have_count(0)
    assert "three months" in model.prompt
    assert [document.title for document in Document.objects.all()] == ["lease.md"]
