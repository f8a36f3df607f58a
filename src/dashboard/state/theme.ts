import { Store } from "./store.ts";

const THEME_KEY = "muster.theme";
const systemDark = matchMedia("(prefers-color-scheme: dark)");
const systemTheme = (): string => (systemDark.matches ? "dark" : "light");

export const theme = new Store("");

function apply(): void {
  document.documentElement.dataset.theme = localStorage.getItem(THEME_KEY) ?? systemTheme();
  theme.set(document.documentElement.dataset.theme);
}

/** Choosing the system's own theme goes back to following it. */
export function toggleTheme(): void {
  const other = theme.value === "dark" ? "light" : "dark";
  if (other === systemTheme()) localStorage.removeItem(THEME_KEY);
  else localStorage.setItem(THEME_KEY, other);
  apply();
}

systemDark.addEventListener("change", apply);
apply();
