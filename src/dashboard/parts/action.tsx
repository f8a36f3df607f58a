import type { ComponentChildren, VNode } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { MusterClient } from "../../client/client.ts";
import { refresh } from "../state/live.ts";
import { may, signedIn } from "../state/session.ts";
import { Store } from "../state/store.ts";

const TOAST_MS = 6000;

interface ActionProps {
  label: string;
  needs: "submit" | "admin";
  isDangerous?: boolean;
  /** With it, the action first asks; the children are the dialog's text and fields. */
  question?: string;
  children?: ComponentChildren;
  /** Resolves with a sentence that says what was done. */
  run(client: MusterClient, fields: FormData): Promise<string>;
}

/** The dialog belongs to the page, not to its button, which a live update may take away. */
const asked = new Store<ActionProps | null>(null);
export const toast = new Store<{ text: string; isError?: boolean } | null>(null);

async function perform({ run }: ActionProps, fields: FormData): Promise<void> {
  toast.set({ text: await run(signedIn().writer, fields) });
  refresh();
}

/** A button that changes something. It is not there for a role that may not. */
export function Action(props: ActionProps): VNode | null {
  const [isBusy, setBusy] = useState(false);
  if (!may(props.needs)) return null;

  async function act(): Promise<void> {
    if (props.question) return asked.set(props);
    if (isBusy) return;
    setBusy(true);
    await perform(props, new FormData()).catch((error: Error) =>
      toast.set({ text: error.message, isError: true }),
    );
    setBusy(false);
  }

  return (
    <button
      type="button"
      class={props.isDangerous ? "button danger" : "button"}
      aria-busy={isBusy}
      onClick={act}
    >
      {props.label}
    </button>
  );
}

function Question({ action }: { action: ActionProps }): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const [{ isBusy, problem }, setProgress] = useState<{ isBusy?: boolean; problem?: string }>({});
  useLayoutEffect(() => dialog.current!.showModal(), []);

  async function submit(event: Event): Promise<void> {
    event.preventDefault();
    if (isBusy) return;
    setProgress({ isBusy: true });
    try {
      await perform(action, new FormData(event.currentTarget as HTMLFormElement));
      dialog.current?.close();
    } catch (error) {
      setProgress({ problem: (error as Error).message });
    }
  }

  return (
    <dialog ref={dialog} aria-labelledby="question" onClose={() => asked.set(null)}>
      <form class="form" onSubmit={submit}>
        <h2 id="question">{action.question}</h2>
        {action.children}
        {problem && (
          <p class="problem" role="alert">
            {problem}
          </p>
        )}
        <footer class="row">
          <button type="button" class="button" onClick={() => dialog.current!.close()}>
            Back
          </button>
          <button class={`button primary ${action.isDangerous ? "danger" : ""}`} aria-busy={isBusy}>
            {action.label}
          </button>
        </footer>
      </form>
    </dialog>
  );
}

/** Where actions ask and report. */
export function ActionFeedback(): VNode {
  const action = asked.use();
  const report = toast.use();
  useEffect(() => () => asked.set(null), []);
  useEffect(() => {
    const timer = setTimeout(() => report && toast.set(null), TOAST_MS);
    return () => clearTimeout(timer);
  }, [report]);
  return (
    <>
      {action && <Question action={action} />}
      <div role="status">{report && <p class={report.isError ? "toast bad" : "toast"}>{report.text}</p>}</div>
    </>
  );
}
