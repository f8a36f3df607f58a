import type { VNode } from "preact";

const PATHS = {
  overview: "M3 12h4l3-8 4 16 3-8h4",
  queues: "M4 6h16M4 12h11M4 18h6",
  tasks: "M4 7l2 2 3-4M4 17l2 2 3-4M13 7h7M13 17h7",
  bots: "M4 4h16v7H4zM4 13h16v7H4zM8 7.5h.01M8 16.5h.01",
  groups: "M12 3l9 5-9 5-9-5zM3 12.5l9 5 9-5M3 17l9 5 9-5",
  "dry-run": "M9 3h6M10 3v6l-5.5 10a1.4 1.4 0 001.2 2h12.6a1.4 1.4 0 001.2-2L14 9V3M7.5 15h9",
  "what-if": "M4 4v16h16M8 7c1.5 6 5 8.5 12 9",
  audit: "M6 3h9l4 4v14H6zM9.5 12h6M9.5 16h6M14.5 3v4.5H19",
  search: "M11 4a7 7 0 100 14 7 7 0 000-14zM20 20l-4-4",
  alert: "M12 4l9.5 16h-19zM12 10v4M12 17h.01",
  clock: "M12 3a9 9 0 100 18 9 9 0 000-18zM12 7v5l3 2",
  check: "M12 3a9 9 0 100 18 9 9 0 000-18zM8 12.5l3 3 5-6",
  light:
    "M12 8a4 4 0 100 8 4 4 0 000-8zM12 2v2M12 20v2M2 12h2M20 12h2M5 5l1.5 1.5M17.5 17.5L19 19M5 19l1.5-1.5M17.5 6.5L19 5",
  dark: "M20 14.5A8.5 8.5 0 019.5 4 8.5 8.5 0 1020 14.5z",
  leave: "M10 4H5v16h5M15 8l4 4-4 4M19 12H9",
  close: "M6 6l12 12M18 6L6 18",
};

export type IconName = keyof typeof PATHS;

export const Icon = ({ name }: { name: IconName }): VNode => (
  <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
    <path d={PATHS[name]} />
  </svg>
);
