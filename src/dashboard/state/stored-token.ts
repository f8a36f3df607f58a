// Where the token is kept. A tab's own storage is out of other tabs' reach, so a sign-out leaves a mark in the
// shared one, and a tab's token counts only while the mark is the one that it was stored under.

/** Two servers may share an origin, each under its own path. */
const PATH = new URL(".", location.href).pathname.slice(1);
const TOKEN_KEY = `${PATH}muster.token`;
const MARK_KEY = `${PATH}muster.signedOutAt`;

const isTabSignedOut = (): boolean => sessionStorage.getItem(MARK_KEY) !== localStorage.getItem(MARK_KEY);

export function storedToken(): { token: string; isRemembered: boolean } | undefined {
  if (isTabSignedOut()) sessionStorage.removeItem(TOKEN_KEY);
  const forTab = sessionStorage.getItem(TOKEN_KEY);
  const token = forTab ?? localStorage.getItem(TOKEN_KEY);
  return token ? { token, isRemembered: !forTab } : undefined;
}

export function keepToken(token: string, remember: boolean): void {
  const mark = localStorage.getItem(MARK_KEY);
  if (mark === null) sessionStorage.removeItem(MARK_KEY);
  else sessionStorage.setItem(MARK_KEY, mark);
  sessionStorage.removeItem(TOKEN_KEY);
  (remember ? localStorage : sessionStorage).setItem(TOKEN_KEY, token);
}

export function forgetToken(token: string): void {
  for (const storage of [sessionStorage, localStorage])
    if (storage.getItem(TOKEN_KEY) === token) storage.removeItem(TOKEN_KEY);
}

export function forgetEverywhere(): void {
  for (const storage of [sessionStorage, localStorage]) storage.removeItem(TOKEN_KEY);
  localStorage.setItem(MARK_KEY, String(Date.now()));
}

export function onForgottenElsewhere(listener: () => void): void {
  function check(): void {
    if (!isTabSignedOut()) return;
    sessionStorage.removeItem(TOKEN_KEY);
    listener();
  }
  addEventListener("storage", ({ key }) => key === MARK_KEY && check());
  // A page in the browser's back-forward cache hears no storage event.
  addEventListener("pageshow", ({ persisted }) => persisted && check());
}
