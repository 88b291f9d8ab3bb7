// Plain navigation, search and scrolling need no confirmation. Each function returns the reason to confirm, or "".
// Keywords only add confirmations. A button, or any control that runs a script, needs one whatever its label.

const RISKY_KEYWORDS = [
  "send|forward|reply|share|invite|post|publish|submit|upload|vote|follow",
  "buy|pay|purchase|order|checkout|donate|transfer|subscribe|unsubscribe",
  "delete|remove|trash|discard|erase|destroy|cancel|revoke|disable|deactivate|reset",
  "confirm|approve|accept|authori[sz]e|verify|activate|grant|(?:log|sign) ?(?:out|off)",
  "senden|weiterleiten|kaufen|bestellen|löschen|envoyer|transférer|acheter|payer|supprimer",
  "enviar|reenviar|comprar|pagar|eliminar|borrar|excluir|invia|elimina|verzenden|verwijderen|отправить|купить|удалить",
].join("|");
const RISKY_KEYWORD_PATTERN = new RegExp(`(?<!\\p{L})(?:${RISKY_KEYWORDS})(?!\\p{L})|送信|削除|購入|发送|删除|购买|转发`, "iu");
const SIDE_EFFECT_WARNING = "It could send, buy, post, change or delete something.";

function hasRiskyKeyword(text) {
  const unescaped = text.replace(/%([0-7][0-9a-f])/gi, (_, code) => String.fromCharCode(parseInt(code, 16)));
  const normalized = unescaped.normalize("NFKC").replace(/\p{Cf}/gu, "");
  return RISKY_KEYWORD_PATTERN.test(normalized) || RISKY_KEYWORD_PATTERN.test(normalized.replace(/(\p{Ll})(\p{Lu})/gu, "$1 $2"));
}

export function assessUrl(url) {
  const { pathname, search, hash } = new URL(url);
  if (hasRiskyKeyword(pathname + search + hash)) return `Its URL suggests an action. ${SIDE_EFFECT_WARNING}`;
  return /=(https?(:|%3a)|\/\/|%2f%2f)/i.test(search + hash) ? "It may lead on to another site." : "";
}

/** `element` is a description from page/interaction.js. */
export function assessClick(element) {
  if (element.editable) return "";
  if (hasRiskyKeyword(element.names)) return SIDE_EFFECT_WARNING;
  if (element.link) return assessLink(element.link, element.pageUrl);
  if (element.submits) return assessSubmit(element);
  return element.isDisclosure ? "" : `This is not a plain link. ${SIDE_EFFECT_WARNING}`;
}

export function assessLink(url, pageUrl) {
  return new URL(url).origin === new URL(pageUrl).origin ? assessUrl(url) : "It leads to another site.";
}

function assessSubmit({ search, formMethod, formAction, pageUrl }) {
  if (!search || formMethod === "post") return `This submits a form. ${SIDE_EFFECT_WARNING}`;
  return formAction ? assessLink(formAction, pageUrl) : "";
}

export function assessTyping(element, pressesEnter) {
  if (pressesEnter) return assessSubmit(element);
  return element.search && element.formMethod !== "post" ? "" : "This is not a search box, and the site may keep or act on what is entered.";
}

export function assessKeyPress(key, focusedElement) {
  if (key === "Tab" || key === "Escape") return "";
  return key === "Enter" && focusedElement.editable ? assessSubmit(focusedElement) : `Sites use keys as shortcuts. ${SIDE_EFFECT_WARNING}`;
}
