/** Compares two texts by lines. */

// Beyond this many pairs of lines, the changed part is shown as removed and then added.
const MAX_PAIRS = 1_000_000;

/**
 * Every line of both texts, each after "- ", "+ " or two spaces.
 * @param {string} before
 * @param {string} after
 */
export function diff(before, after) {
  const old = before ? before.split("\n") : [];
  const next = after ? after.split("\n") : [];
  const shortest = Math.min(old.length, next.length);
  let head = 0;
  while (head < shortest && old[head] === next[head]) head += 1;
  let tail = 0;
  while (head + tail < shortest && old.at(-1 - tail) === next.at(-1 - tail)) tail += 1;

  const parts = [
    signed("  ", old.slice(0, head)),
    changes(old.slice(head, old.length - tail), next.slice(head, next.length - tail)),
    signed("  ", old.slice(old.length - tail)),
  ];
  return parts.join("").slice(0, -1);
}

/**
 * @param {string} sign
 * @param {string[]} lines
 */
function signed(sign, lines) {
  return lines.length ? `${sign}${lines.join(`\n${sign}`)}\n` : "";
}

/**
 * Keeps the longest common subsequence of the lines.
 * @param {string[]} old
 * @param {string[]} next
 */
function changes(old, next) {
  const pairs = old.length * next.length;
  if (pairs === 0 || pairs > MAX_PAIRS) return signed("- ", old) + signed("+ ", next);

  // common[i][j] is how many lines old[i...] and next[j...] share.
  const common = Array.from({ length: old.length + 1 }, () => new Uint16Array(next.length + 1));
  for (let i = old.length - 1; i >= 0; i--) {
    for (let j = next.length - 1; j >= 0; j--) {
      const skipping = Math.max(common[i + 1][j], common[i][j + 1]);
      common[i][j] = old[i] === next[j] ? common[i + 1][j + 1] + 1 : skipping;
    }
  }

  let text = "";
  let i = 0;
  let j = 0;
  while (i < old.length && j < next.length) {
    if (old[i] === next[j]) {
      text += signed("  ", [old[i]]);
      i += 1;
      j += 1;
    } else if (common[i + 1][j] >= common[i][j + 1]) {
      text += signed("- ", [old[i]]);
      i += 1;
    } else {
      text += signed("+ ", [next[j]]);
      j += 1;
    }
  }
  return text + signed("- ", old.slice(i)) + signed("+ ", next.slice(j));
}
