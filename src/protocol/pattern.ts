/** Whether all of a text fits a pattern, in which `*` stands for any characters, or none. */
export function matchesPattern(pattern: string, text: string): boolean {
  // Not a regular expression, which a long text could keep busy for minutes.
  const [first, ...middle] = pattern.split("*") as [string, ...string[]];
  const last = middle.pop();
  if (last === undefined) return text === first;
  let end = first.length;
  for (const part of middle) {
    const start = text.indexOf(part, end);
    if (start < 0) return false;
    end = start + part.length;
  }
  return text.startsWith(first) && text.slice(end).endsWith(last);
}
