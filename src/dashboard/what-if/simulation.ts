import { useEffect, useState } from "preact/hooks";
import { signedIn } from "../state/session.ts";
import type { Progress, WhatIf, WorkerRequest } from "./messages.ts";
import workerUrl from "./worker.ts?worker&url";

interface TrustedTypes {
  createPolicy(name: string, rules: { createScriptURL(): string }): { createScriptURL(url: string): string };
}

/** The security policy wants a script's address vouched for. This vouches for the one address. */
const policy = (globalThis as { trustedTypes?: TrustedTypes }).trustedTypes?.createPolicy("simulator", {
  createScriptURL: () => workerUrl,
});

/** Each question has a worker of its own, which ends with it. */
export function useSimulation(question: WhatIf): Progress {
  const [progress, setProgress] = useState<Progress>({ tasksRead: 0 });
  useEffect(() => {
    const add = (more: Partial<Progress>): void => setProgress((soFar) => ({ ...soFar, ...more }));
    const worker = new Worker(policy?.createScriptURL("") ?? workerUrl);
    const { token, reader } = signedIn();
    setProgress({ tasksRead: 0 });
    worker.onmessage = ({ data }: MessageEvent<Partial<Progress>>) => add(data);
    worker.onerror = () => add({ problem: "The simulator did not start: load the page again." });
    worker.postMessage({ ...question, url: reader.url, token } satisfies WorkerRequest);
    return () => worker.terminate();
  }, [JSON.stringify(question)]);
  return progress;
}
