/** Each series of a scrape, by its name and labels as they are written. */
export function seriesOf(text: string): Record<string, number> {
  const lines = [...text.matchAll(/^([^#\s].*) (\S+)$/gm)];
  return Object.fromEntries(lines.map(([, series, value]) => [series, Number(value)]));
}

export const namesOf = (text: string): string[] =>
  [...text.matchAll(/^# TYPE (\S+)/gm)].map(([, name]) => name!);
