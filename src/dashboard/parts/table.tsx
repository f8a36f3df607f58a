import type { ComponentChildren, VNode } from "preact";
import type { Found } from "../state/paging.ts";
import { hrefWith, type Query } from "../state/route.ts";

export interface Column<Row> {
  title: string;
  cell(row: Row): ComponentChildren;
  /** On a phone, a `lead` or `wide` cell takes a whole line, and the others share one under their titles. */
  kind?: "lead" | "wide" | "number" | "actions";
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

export function Pager({ found, query }: { found: Found<unknown>; query: Query }): VNode | null {
  const isLater = Boolean(query.cursor ?? query.skip);
  if (!isLater && !found.next) return null;
  return (
    <nav class="pager row" aria-label="Pages">
      {isLater && (
        <a class="button" href={hrefWith({})}>
          First page
        </a>
      )}
      {found.next && (
        <a class="button" href={hrefWith(found.next)} onClick={() => scrollTo(0, 0)}>
          {found.items.length > 0 ? "Next page" : "Search further"}
        </a>
      )}
    </nav>
  );
}
