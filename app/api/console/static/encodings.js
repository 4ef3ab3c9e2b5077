// A list of encodings to choose from. Each shows how it decodes the lines that the server quoted.

import { button, html } from "./dom.js";

// Each has its description, Python's name, and TextDecoder's name.
const ENCODINGS = [
  ["Western", "cp1252", "windows-1252"],
  ["Western (Mac)", "mac-roman", "macintosh"],
  ["Central European", "cp1250", "windows-1250"],
  ["Cyrillic", "cp1251", "windows-1251"],
  ["Greek", "cp1253", "windows-1253"],
  ["Turkish", "cp1254", "windows-1254"],
  ["Hebrew", "cp1255", "windows-1255"],
  ["Arabic", "cp1256", "windows-1256"],
  ["Japanese", "cp932", "shift_jis"],
  ["Simplified Chinese", "gb18030", "gb18030"],
  ["Traditional Chinese", "cp950", "big5"],
  ["Korean", "cp949", "euc-kr"],
  ["Unicode Text", "utf-16", "utf-16le"],
];

/** `excerpts` are those of the preview's problem. `onSelect` is called with Python's name for an encoding. */
export function renderEncodingList(excerpts, selectedEncoding, onSelect) {
  const lines = excerpts.map(({ base64 }) => Uint8Array.from(atob(base64), (character) => character.charCodeAt(0)));
  const options = ENCODINGS.map(([description, encoding, decoderName]) => {
    const samples = lines.map((bytes) => html("bdi", new TextDecoder(decoderName).decode(bytes, { stream: true })));
    const option = button([html("span", description, " ", html("small", encoding)), html("span", samples)], () => onSelect(encoding));
    option.setAttribute("aria-pressed", encoding === selectedEncoding);
    return option;
  });
  const title = `Choose the encoding that shows line ${excerpts.map(({ line }) => line).join(" and line ")} correctly`;
  return html("div.field", title, html("div.encodings", { role: "group", "aria-label": title }, options));
}
