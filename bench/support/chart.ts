// A bar chart with no background, in colours that read on both light and dark pages.
import { whole } from "./figures.ts";

export interface Panel {
  title: string;
  /** The first is the one that stands out. */
  bars: { name: string; value: number }[];
}

const [WIDTH, LABELS, LONGEST_BAR, ROW] = [680, 220, 390, 26];
const [INK, ACCENT, MUTED] = ["#768390", "#2f81f7", "#8b949e"];

export function barChart(description: string, panels: Panel[]): string {
  const most = Math.max(...panels.flatMap(({ bars }) => bars.map(({ value }) => value)));
  const marks: string[] = [];
  let y = 0;
  for (const { title, bars } of panels) {
    marks.push(`<text x="0" y="${(y += ROW) - 8}" font-weight="600">${title}</text>`);
    for (const [at, { name, value }] of bars.entries()) {
      const length = Math.round((value / most) * LONGEST_BAR);
      marks.push(
        `<text x="${LABELS - 10}" y="${y + 16}" text-anchor="end">${name}</text>`,
        `<rect x="${LABELS}" y="${y + 2}" width="${length}" height="18" rx="2" fill="${at === 0 ? ACCENT : MUTED}"/>`,
        `<text x="${LABELS + length + 8}" y="${y + 16}">${whole(value)}</text>`,
      );
      y += ROW;
    }
    y += ROW / 2;
  }
  const frame = `width="${WIDTH}" height="${y}" viewBox="0 0 ${WIDTH} ${y}" role="img"`;
  const font = `font-family="system-ui, sans-serif" font-size="14" fill="${INK}"`;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" ${frame} ${font}>`,
    `<title>${description}</title>`,
    ...marks,
    "</svg>\n",
  ].join("\n");
}
