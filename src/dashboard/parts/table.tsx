import type { ComponentChildren, VNode } from "preact";
import type { Page } from "../../protocol/index.ts";
import { hrefWith, type Query } from "../state/route.ts";

export interface Column<Row> {
  title: string;
  cell(row: Row): ComponentChildren;
  /**
   * The first three give way when their text is long, so that the others stay in view. On a phone they take a
   * whole line each, and the others share one under their titles.
   */
  kind?: "lead" | "wide" | "fill" | "number" | "actions";
}

interface TableProps<Row> {
  rows: Row[];
  columns: Column<Row>[];
  keyOf(row: Row): string;
  empty?: ComponentChildren;
}

export function Table<Row>({ rows, columns, keyOf, empty }: TableProps<Row>): VNode {
  if (rows.length === 0) return <>{empty}</>;
  return (
    <div class="table">
      <table>
        <thead>
          <tr>
            {columns.map(({ title, kind }) => (
              <th key={title} scope="col" class={kind}>
                <span class={kind === "actions" ? "unseen" : undefined}>{title}</span>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={keyOf(row)}>
              {columns.map(({ title, kind, cell }) => (
                <td key={title} class={kind} data-title={title}>
                  {cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

export function Pager({ page: { nextCursor }, query }: { page: Page<unknown>; query: Query }): VNode | null {
  if (!query.cursor && !nextCursor) return null;
  return (
    <nav class="pager row" aria-label="Pages">
      {query.cursor && (
        <a class="button" href={hrefWith({})}>
          First page
        </a>
      )}
      {nextCursor && (
        <a class="button" href={hrefWith({ cursor: nextCursor })} onClick={() => scrollTo(0, 0)}>
          Next page
        </a>
      )}
    </nav>
  );
}
