/**
 * Shows a text of any length. A long one shows its start and its end, with a fold between them.
 * So padding cannot push the end out of sight, and 16 MiB cost no more to draw than a page.
 */

import { fill, h } from "../ui/dom.js";
import { count } from "../ui/format.js";
import { marked } from "./inert.js";

/** @typedef {{characters: number, lines: number}} Size */
/** @typedef {"code" | "diff" | "prose"} Style */

const WHOLE = { characters: 4000, lines: 60 };
const HEAD = { characters: 800, lines: 12 };
const TAIL = { characters: 400, lines: 8 };
const PAGE = { characters: 50_000, lines: 2000 };

/** @type {Record<string, string>} */
const DIFF_CLASSES = { "+": "added", "-": "removed" };

/**
 * While a part is not shown, the block holds a `.fold`. Opening it sends an `unfold` event.
 * @param {string} text
 * @param {Style} [style]
 */
export function textBlock(text, style = "code") {
  const block = h("div", `text-block ${style}`);
  if (endOf(text, 0, WHOLE) === text.length) {
    block.append(passage(text, 0, text.length, style));
    return block;
  }
  const headEnd = endOf(text, 0, HEAD);
  const tailStart = startOfTail(text);
  block.append(
    passage(text, 0, headEnd, style),
    fold(text, headEnd, tailStart, style),
    passage(text, tailStart, text.length, style),
  );
  return block;
}

/**
 * Stands for the text from `start` to `end`, and gives it out a page at a time.
 * @param {string} text
 * @param {number} start
 * @param {number} end
 * @param {Style} style
 */
function fold(text, start, end, style) {
  const label = h("span");
  const button = h("button", { class: "button small", type: "button", click: showMore });
  const element = h("div", "fold", label, button);
  const pageEnd = () => Math.min(endOf(text, start, PAGE), end);

  function describe() {
    fill(label, `${count(end - start, "character")} not shown`);
    fill(button, pageEnd() === end ? "Show all" : "Show more");
  }

  function showMore() {
    const block = element.parentElement;
    element.before(passage(text, start, pageEnd(), style));
    start = pageEnd();
    if (start === end) element.remove();
    else describe();
    block?.dispatchEvent(new Event("unfold", { bubbles: true }));
  }

  describe();
  return element;
}

/**
 * @param {string} text
 * @param {number} start
 * @param {number} end
 * @param {Style} style
 */
function passage(text, start, end, style) {
  const part = text.slice(start, end);
  if (style !== "diff") return h("div", "passage", marked(part));

  // The passage may begin inside a line, whose sign is then further back.
  const firstSign = text[text.slice(0, start).lastIndexOf("\n") + 1];
  const lines = part.replace(/\n$/, "").split("\n");
  const rows = lines.map((line, index) => {
    const sign = index === 0 ? firstSign : line[0];
    return h("div", `line ${DIFF_CLASSES[sign] ?? ""}`, marked(line));
  });
  return h("div", "passage", rows);
}

/**
 * Where a passage of at most this size ends.
 * @param {string} text
 * @param {number} start
 * @param {Size} size
 */
function endOf(text, start, size) {
  const lines = text.slice(start, start + size.characters).split("\n");
  const length = lines.slice(0, size.lines).join("\n").length;
  const lineBreak = lines.length > size.lines ? 1 : 0;
  return betweenCharacters(text, start + length + lineBreak);
}

/** @param {string} text */
function startOfTail(text) {
  const lines = text.slice(-TAIL.characters).split("\n");
  return betweenCharacters(text, text.length - lines.slice(-TAIL.lines).join("\n").length);
}

/**
 * Moves an index off the middle of a surrogate pair.
 * @param {string} text
 * @param {number} index
 */
function betweenCharacters(text, index) {
  return (text.codePointAt(index - 1) ?? 0) > 0xffff ? index + 1 : index;
}
