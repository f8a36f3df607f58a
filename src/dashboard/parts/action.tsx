import type { ComponentChildren, VNode } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { MusterClient } from "../../client/client.ts";
import { whyChangeFailed } from "../state/failures.ts";
import { refresh } from "../state/live.ts";
import { may, signedIn } from "../state/session.ts";
import { Store } from "../state/store.ts";
import { toast } from "../state/toast.ts";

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
addEventListener("hashchange", () => asked.set(null));

const isConfirmable = new Store(true);

/** For a part of the open dialog: its button works only while this holds. */
export function useConfirmable(isSo: boolean): void {
  useLayoutEffect(() => {
    isConfirmable.set(isSo);
    return () => isConfirmable.set(true);
  }, [isSo]);
}

/** The second half of a double click lands on whatever the first has put under the pointer. */
const isRepeated = ({ detail }: MouseEvent): boolean => detail > 1;

async function perform({ run }: ActionProps, fields: FormData): Promise<void> {
  try {
    toast.set({ text: await run(signedIn().writer, fields) });
  } finally {
    refresh();
  }
}

const report = (error: Error): void => toast.set({ text: whyChangeFailed(error), isError: true });

/** A button that changes something. It is not there for a role that may not. */
export function Action(props: ActionProps): VNode | null {
  const [isBusy, setBusy] = useState(false);
  if (!may(props.needs)) return null;

  async function act(event: MouseEvent): Promise<void> {
    if (isBusy || isRepeated(event)) return;
    if (props.question) return asked.set(props);
    setBusy(true);
    await perform(props, new FormData()).catch(report);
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

function ConfirmButton({ action, isBusy }: { action: ActionProps; isBusy?: boolean }): VNode {
  return (
    <button
      class={`button primary ${action.isDangerous ? "danger" : ""}`}
      aria-busy={isBusy}
      disabled={!isConfirmable.use()}
      onClick={(event) => isRepeated(event) && event.preventDefault()}
    >
      {action.label}
    </button>
  );
}

function Question({ action }: { action: ActionProps }): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const [{ isBusy, problem }, setProgress] = useState<{ isBusy?: boolean; problem?: string }>({});
  useLayoutEffect(() => dialog.current!.showModal(), []);

  async function submit(event: Event): Promise<void> {
    event.preventDefault();
    if (isBusy || !isConfirmable.value) return;
    setProgress({ isBusy: true });
    try {
      await perform(action, new FormData(event.currentTarget as HTMLFormElement));
      dialog.current?.close();
    } catch (error) {
      if (asked.value === action) setProgress({ problem: whyChangeFailed(error as Error) });
      else report(error as Error);
    }
  }

  return (
    <dialog ref={dialog} aria-labelledby="question" onClose={() => asked.value === action && asked.set(null)}>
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
          <ConfirmButton action={action} isBusy={isBusy} />
        </footer>
      </form>
    </dialog>
  );
}

/** Where actions ask and report. */
export function ActionFeedback(): VNode {
  const action = asked.use();
  const shown = toast.use();
  useEffect(() => () => asked.set(null), []);
  useEffect(() => {
    const timer = setTimeout(() => shown && toast.set(null), TOAST_MS);
    return () => clearTimeout(timer);
  }, [shown]);
  return (
    <>
      {action && <Question action={action} />}
      <div role="status">{shown && <p class={shown.isError ? "toast bad" : "toast"}>{shown.text}</p>}</div>
    </>
  );
}
