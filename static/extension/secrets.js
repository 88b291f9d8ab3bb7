// Redacts card numbers, codes and passwords in a page's text. The scripts in page/ never read the fields that hold them.

const REDACTED_TEXT = "[hidden]";
const CARD_PATTERN = /(?<![\d.,]\d|\d)[2-6](?:\d{12,18}|\d{3}(?:[ \u00a0-]\d{4}){3}|\d{3}[ \u00a0-]\d{6}[ \u00a0-]\d{4,5})(?!\d)/g;
const CODE_NAME = String.raw`(?:(?:verification|security|confirmation|authentication|access|log-?in|sign-?in|one-?time|2fa|your)\s(?:\w+\s)?code|passcode|otp|pin|cv[vc]2?)`;
const DIGITS = String.raw`(?:\d{3}[ -]\d{3}|\d{3,8})`;
const CODE_AFTER_NAME_PATTERN = new RegExp(String.raw`(?<=\b${CODE_NAME}\b[^\d.]{0,40})\b${DIGITS}\b`, "gi");
const CODE_BEFORE_NAME_PATTERN = new RegExp(String.raw`\b${DIGITS}(?= is [^\d.]{0,30}?\b${CODE_NAME}\b)`, "gi");
const PASSWORD_PATTERN = /(?<=\bpass(?:word|phrase)(?: is:? | ?: ?))(?=\S*[^\p{L}\s.,])\S{4,}/giu;

function passesLuhn(number) {
  const digits = [...number.replace(/\D/g, "")].reverse().map(Number);
  const doubled = digits.map((digit, index) => (index % 2 ? 2 * digit - 9 * (digit > 4) : digit));
  return doubled.reduce((sum, digit) => sum + digit) % 10 === 0;
}

export const containsCardNumber = (text) => (text.match(CARD_PATTERN) ?? []).some(passesLuhn);

export function redactSecrets(text) {
  const withoutCards = text.replace(CARD_PATTERN, (match) => (passesLuhn(match) ? REDACTED_TEXT : match));
  return [CODE_AFTER_NAME_PATTERN, CODE_BEFORE_NAME_PATTERN, PASSWORD_PATTERN].reduce((result, pattern) => result.replace(pattern, REDACTED_TEXT), withoutCards);
}
