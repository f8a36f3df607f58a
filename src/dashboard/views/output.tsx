import type { VNode } from "preact";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import type { Task } from "../../protocol/index.ts";
import { Card } from "../parts/page.tsx";
import { saveFile } from "../save-file.ts";
import { useOutput } from "../state/output.ts";
import { hrefWith, type Query, replaceRoute } from "../state/route.ts";
import { signedIn } from "../state/session.ts";
import { plainText } from "../terminal-text.ts";

const NEAR_END_PX = 24;

const download = (task: string, attempt: number): Promise<void> =>
  saveFile(`${task}-${attempt}.log`, async () => [
    (await signedIn().writer.readOutput(task, { attempt })).bytes,
  ]);

/** It keeps to the end as output comes, unless the reader has scrolled up. */
function Log({ task, attempt }: { task: string; attempt: number }): VNode {
  const { text, isCut, complete, error } = useOutput(task, attempt);
  const shown = useMemo(() => plainText(text), [text]);
  const box = useRef<HTMLPreElement>(null);
  const isAtEnd = useRef(true);
  useLayoutEffect(() => {
    if (isAtEnd.current) box.current!.scrollTop = box.current!.scrollHeight;
  }, [shown]);

  function notePosition(): void {
    const { scrollHeight, scrollTop, clientHeight } = box.current!;
    isAtEnd.current = scrollHeight - scrollTop - clientHeight < NEAR_END_PX;
  }

  return (
    <pre
      ref={box}
      class="log"
      role="log"
      aria-live="off"
      aria-label="Output"
      tabIndex={0}
      onScroll={notePosition}
    >
      {isCut && <em>This is only the end. Download has the rest.{"\n"}</em>}
      {shown}
      {!text && !error && (
        <em>{complete ? "There is no output from this attempt." : "Waiting for output…"}</em>
      )}
      {error && <em>{error.message}</em>}
    </pre>
  );
}

export function OutputCard({ task: { id, attempts }, query }: { task: Task; query: Query }): VNode {
  const attempt = attempts[Number(query.attempt) - 1] ? Number(query.attempt) : attempts.length;
  const controls = (
    <div class="row">
      {attempts.length > 1 && (
        <select
          aria-label="Attempt"
          value={attempt}
          onChange={(event) => replaceRoute(hrefWith({ attempt: event.currentTarget.value }))}
        >
          {attempts.map((_, index) => (
            <option key={index} value={index + 1}>
              Attempt {index + 1}
            </option>
          ))}
        </select>
      )}
      <button class="button" onClick={() => download(id, attempt)}>
        Download
      </button>
    </div>
  );
  return (
    <Card title="Output" aside={controls}>
      <Log key={attempt} task={id} attempt={attempt} />
    </Card>
  );
}
