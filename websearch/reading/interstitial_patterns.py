"""Text patterns of bot challenges, login pages, error pages and JavaScript-only pages."""

import re


def _compile_title_pattern(pattern: str) -> re.Pattern[str]:
    """Match a title or heading that consists of `pattern`, optionally next to the site name."""
    return re.compile(rf"(?:^|[|:·•–—-] )(?:(?:oops|sorry)\W+)?(?:{pattern})[.!?…。！？\s]*(?:$|[|:·•–—(-])", re.I)


def _compile_sentence_pattern(pattern: str) -> re.Pattern[str]:
    """Match a sentence that starts with `pattern`, not one that reports or quotes it."""
    opening = r"(?:(?:please|sorry|oops|to continue|we (?:just )?need to|we must"
    opening += r"|bitte|veuillez|merci de|por favor|per favore|пожалуйста)\W+|请|請)*"
    return re.compile(rf"(?:^|[.!?] |[。！？])[#> -]*{opening}(?:{pattern})", re.I | re.M)


CHALLENGE_TITLE = _compile_title_pattern(
    r"just a moment|attention required|one more step|access denied|access to this page has been denied"
    r"|(?:security|robot|bot|browser) (?:check|verification)|human verification|verification required"
    r"|are you a (?:robot|human)|pardon our interruption|client challenge|ddos-guard|request (?:blocked|rejected)"
    r"|making sure you.re not a bot|checking your browser|vercel security checkpoint|un instant|nur einen moment"
    r"|einen moment bitte|sicherheits(?:über)?prüfung|zugriff verweigert|accès refusé|vérification de sécurité"
    r"|un momento|acceso denegado|verificación de seguridad|um momento|acesso negado|accesso negato|even geduld"
    r"|toegang geweigerd|один момент|вы не робот|доступ (?:запрещ[её]н|ограничен)|проверка браузера"
    r"|请稍候|請稍候|(?:安全|人机)验证|访问被拒绝|しばらくお待ちください|アクセスが拒否されました|잠시만 기다리십시오"
)
CHALLENGE_TEXT = _compile_sentence_pattern(
    r"(?:verify|verifying|confirm|prove|make sure|making sure)(?: that)? you(?: are|.re) (?:a human|human|not a)"
    r"|checking (?:your browser|if the site connection is secure)|enable javascript and cookies to continue"
    r"|(?:our systems|we)(?: have|.ve)? detected unusual (?:traffic|activity)|you(?: have|.ve) been blocked"
    r"|complete the (?:security check|captcha)|press (?:&|and) hold to confirm|incapsula incident id"
    r"|enable js and disable any ad ?blocker"
    r"|bestätigen sie,? dass sie (?:ein mensch|kein roboter)|(?:vérifi|confirm|prouv)e[rz] que vous (?:êtes|n.êtes pas)"
    r"|(?:verifi|confirm|comprueb|demuestr)\w+ que (?:usted |você )?(?:no |não )?(?:es|eres|é) (?:un|um|humano)"
    r"|(?:verifica|conferma) di (?:non )?essere un|bevestig dat (?:u|je) een mens"
    r"|подтвердите,? что .{0,30}(?:человек|робот)"
    r"|完成.{0,6}[验驗][证證]|确认您是真人|(?:あなたが)?(?:人間である|ロボットではない)ことを確認"
)
LOGIN_TITLE = _compile_title_pattern(
    r"(?:please )?(?:log|sign)[ -]?(?:in|on)(?: required| or sign up| to [\w .]{1,30})?|authentication required"
    r"|anmelden|anmeldung|connexion|se connecter|iniciar sesión|accedi|inloggen|войти|вход|ログイン|登录"
    r"|einloggen|identifiez-vous|inicia sesión|entrar|iniciar sessão|zaloguj się|giriş yap|登入|로그인|تسجيل الدخول"
)
LOGIN_TEXT = _compile_sentence_pattern(
    r"(?:log ?in|sign ?in|subscribe|register)(?: or [\w ]{1,25})? to (?:continue|view|read|see|access)"
    r"|you (?:must|need to) (?:be )?(?:logged|signed|log|sign) in(?! to (?:post|comment|reply|leave))"
    r"|melden sie sich an,? um (?:fortzufahren|weiterzulesen|diese)|connectez-vous pour (?:continuer|lire|voir|accéder)"
    r"|inici[ae] sesión para (?:continuar|ver|leer)|faça login para (?:continuar|ver|ler)"
    r"|accedi per (?:continuare|leggere)|войдите,? чтобы (?:продолжить|читать)|(?:先)?登录后(?:继续|查看)"
)
ERROR_NAMES = (
    r"(?:page |file )?not found|forbidden|unauthori[sz]ed|bad (?:gateway|request)|(?:internal )?server error"
    r"|service (?:temporarily )?unavailable|gateway time-?out|too many requests"
)
ERROR_TITLE = _compile_title_pattern(
    rf"(?:(?:http )?error )?(?:40[0134]|410|429|50[0234])(?: error)?(?:\W+(?:{ERROR_NAMES}))?|{ERROR_NAMES}|error"
    r"|something went wrong"
    r"|(?:(?:this|that|the) )?page (?:does not exist|doesn.t exist|(?:can.t|cannot|could not) be found)"
    r"|(?:site )?(?:under|down for) maintenance|account suspended|seite nicht gefunden|page (?:introuvable|non trouvée)"
    r"|página no encontrada|pagina non trovata|страница не найдена|ページが見つかりません|页面不存在"
    r"|pagina niet gevonden|página não encontrada|nie znaleziono strony|sayfa bulunamadı|页面未找到"
)
ERROR_TEXT = _compile_sentence_pattern(
    r"the (?:page|url) you(?: are|.re| were)? (?:looking for|requested) "
    r"(?:does ?n|could ?n|can|was not|is ?n|has|may|might)"
    r"|the requested (?:page|url) (?:\S+ )?(?:was not|could not be) found|error establishing a database connection"
)
JAVASCRIPT_REQUIRED_TEXT = re.compile(
    r"(?:enable|turn on|activate) javascript|javascript (?:is |must be )?(?:required|disabled|enabled|not available)"
    r"|without javascript|requires javascript|^\W*(?:loading|please wait|redirecting)\b[\w ]{0,25}\W*$",
    re.I,
)
