import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { Brand } from "../parts/shell.tsx";
import { signIn } from "../state/session.ts";

export function SignIn({ problem }: { problem?: string }): VNode {
  const [isBusy, setBusy] = useState(false);
  const token = useRef<HTMLInputElement>(null);
  useEffect(() => {
    document.title = "Sign in · Muster";
    token.current!.focus();
  }, []);

  async function submit(event: Event): Promise<void> {
    event.preventDefault();
    setBusy(true);
    await signIn(token.current!.value, new FormData(event.currentTarget as HTMLFormElement).has("remember"));
    setBusy(false);
  }

  return (
    <main class="sign-in">
      <Brand />
      <form class="card form" onSubmit={submit}>
        <h1>Sign in</h1>
        {/* Password managers file a secret under a name. */}
        <input hidden autocomplete="username" defaultValue="muster" />
        <label>
          Token
          <input ref={token} type="password" autocomplete="current-password" required />
        </label>
        <label class="tick">
          <input type="checkbox" name="remember" /> Stay signed in on this device
        </label>
        {problem && !isBusy && (
          <p class="problem" role="alert">
            {problem}
          </p>
        )}
        <button class="button primary" aria-busy={isBusy}>
          Sign in
        </button>
      </form>
      <p class="muted small">
        The admin token is in <code>~/.muster/token</code> on the server, or in its{" "}
        <code>MUSTER_ADMIN_TOKEN</code>.
      </p>
    </main>
  );
}
