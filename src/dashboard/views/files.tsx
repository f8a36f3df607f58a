import type { VNode } from "preact";
import { useState } from "preact/hooks";
import prettyBytes from "pretty-bytes";
import type { Task, TaskFile } from "../../protocol/index.ts";
import { Card, Loaded } from "../parts/page.tsx";
import { type Column, Table } from "../parts/table.tsx";
import { saveFile } from "../save-file.ts";
import { useLive } from "../state/live.ts";
import { signedIn } from "../state/session.ts";

const FILES_A_PAGE = 20;
/** A manifest never changes. */
const REPEAT_MS = 600_000;

function Download({ task, path }: { task: string; path: string }): VNode {
  const [isBusy, setBusy] = useState(false);
  async function download(): Promise<void> {
    if (isBusy) return;
    setBusy(true);
    await saveFile(path.split("/").at(-1)!, () => signedIn().writer.readFile(task, path));
    setBusy(false);
  }
  return (
    <button class="button" aria-label={`Download ${path}`} aria-busy={isBusy} onClick={download}>
      Download
    </button>
  );
}

function kindOf({ type, link, log, executable }: TaskFile): string {
  if (type !== "file") return link === null ? "empty folder" : `link to ${link}`;
  return log ? "the whole log" : executable ? "executable" : "";
}

export function FilesCard({ task: { id, files } }: { task: Task }): VNode {
  const [cursor, setCursor] = useState<string>();
  const live = useLive(
    (client, options) => client.listFiles(id, { limit: FILES_A_PAGE, cursor }, options),
    [files, cursor],
    REPEAT_MS,
  );
  const columns: Column<TaskFile>[] = [
    {
      title: "Path",
      kind: "fill",
      cell: (file) => (
        <>
          <span class="name mono" title={file.path}>
            {file.path}
          </span>
          <div class="muted small">{kindOf(file)}</div>
        </>
      ),
    },
    { title: "Size", kind: "number", cell: ({ type, size }) => type === "file" && prettyBytes(size) },
    {
      title: "Actions",
      kind: "actions",
      cell: ({ type, path }) => type === "file" && <Download task={id} path={path} />,
    },
  ];
  return (
    <Card title="Files" aside={<code class="muted">muster files {id} --to DIR</code>}>
      <Loaded live={live}>
        {({ items, nextCursor }) => (
          <>
            <Table
              rows={items}
              columns={columns}
              keyOf={({ path }) => path}
              empty={<p class="padded muted">It left none.</p>}
            />
            {(cursor ?? nextCursor) && (
              <div class="pager row">
                {cursor && (
                  <button class="button" onClick={() => setCursor(undefined)}>
                    First page
                  </button>
                )}
                {nextCursor && (
                  <button class="button" onClick={() => setCursor(nextCursor)}>
                    Next page
                  </button>
                )}
              </div>
            )}
          </>
        )}
      </Loaded>
    </Card>
  );
}
