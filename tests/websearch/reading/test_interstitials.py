import pytest

from tests.websearch.reading.samples import MENU, PARAGRAPHS, build_document, get_parse_error, parse_body

SCRIPT = "<script src=/app.js></script>"
PASSWORD = "<form><label>Email <input></label><label>Password <input type=password></label><button>Go</button></form>"


@pytest.mark.parametrize(
    ("title", "body", "outcome"),
    [
        ("Just a moment...", f"<noscript>Enable JavaScript and cookies to continue</noscript>{SCRIPT}", "blocked"),
        ("example.org", "<p>Please verify you are human by completing the action below.</p>", "blocked"),
        ("Attention Required! | Shield", f"<h1>Sorry, you have been blocked</h1>{PARAGRAPHS * 2}", "blocked"),
        ("Sign in · Gazette", f"{MENU}{PASSWORD}", "blocked"),
        ("Gazette", f"{MENU}{PASSWORD}", "blocked"),
        ("Gazette", "<p>You must be logged in to view this page.</p>", "blocked"),
        ("Zeitung", "<p>Bitte bestätigen Sie, dass Sie ein Mensch sind.</p>", "blocked"),
        ("Journal", "<p>Veuillez vérifier que vous êtes humain.</p>", "blocked"),
        ("Diario", "<p>Verifique que usted es un ser humano.</p>", "blocked"),
        ("Газета", "<p>Подтвердите, что запросы отправляли вы, а не робот.</p>", "blocked"),
        ("日报", "<p>请完成下方验证后继续操作。</p>", "blocked"),
        ("新聞", "<p>あなたが人間であることを確認します。</p>", "blocked"),
        ("Gazete", "<p>Devam etmek için kutuyu işaretleyin.</p><div data-sitekey=x></div>", "blocked"),
        ("Jornal", "<p>Faça login para continuar.</p>", "blocked"),
        ("404 Not Found", "<h1>Not Found</h1><hr>nginx", "error_page"),
        ("Gazette", f"{MENU}<h1>Oops! Page not found</h1><p>Try the front page.</p>", "error_page"),
        ("Gazette", "<p>Sorry, the page you are looking for doesn’t exist.</p>", "error_page"),
        ("503 Service Temporarily Unavailable", "<p>Come back later.</p>", "error_page"),
        ("App", f"<div id=root></div>{SCRIPT}", "empty"),
        ("App", f"<noscript>You need to enable JavaScript to run this app.</noscript>{SCRIPT}", "empty"),
        ("App", f"{MENU}<div>Loading…</div>{SCRIPT}", "empty"),
        ("App", f"<p>Please enable JavaScript to use this site.</p>{SCRIPT}", "empty"),
        ("Which boat? - Forum", f"<div hidden>{PASSWORD}</div>{SCRIPT}", "empty"),
        ("Blank", "", "empty"),
    ],
)
def test_challenge_login_error_and_shell_pages_are_failed_reads(title, body, outcome):
    assert get_parse_error(build_document(body, title)).outcome == outcome


@pytest.mark.parametrize(
    ("title", "body"),
    [
        ("How captchas work", "<p>Sites ask you to verify you are human, or say “checking your browser”.</p>"),
        ("404 Not Found - HTTP", f"<h1>404 Not Found</h1>{PARAGRAPHS * 5}"),
        ("Error handling in Go", "<p>A function returns an error as its last value.</p>"),
        ("500 new homes", "<p>The council has approved them.</p>"),
        ("Notice", f"<p>The pier is closed.</p>{SCRIPT}"),
        ("Notice", f"<p>The pier is closed today.</p><aside>{PASSWORD}</aside>"),
        ("Notice", "<p>The pier is closed.</p><p>You must be logged in to post a comment.</p>"),
        ("Hours", "Open 9 to 5"),
        ("Hours", f"<h1>Hours</h1><p>Mon-Fri 9-5</p>{SCRIPT}"),
        ("Contact", "<p>Write to the harbour office.</p><textarea></textarea><div data-sitekey=x></div>"),
        ("通知", f"<p>码头今天关闭。</p>{SCRIPT}"),
    ],
)
def test_a_short_page_or_one_about_interstitials_is_accepted(title, body):
    assert parse_body(build_document(body, title)).title == title
