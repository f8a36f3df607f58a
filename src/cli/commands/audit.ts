import type { AuditEntry, AuditQueryInput } from "../../protocol/index.ts";
import { type ListOptions, printList } from "../printing/listing.ts";
import { openClient } from "../connecting/server-address.ts";
import { printTable } from "../printing/table.ts";

function printEntries(entries: AuditEntry[]): void {
  printTable(entries, {
    AT: ({ at }) => at,
    BY: ({ by }) => by,
    ACTION: ({ action }) => action,
    POOL: ({ pool }) => pool,
    DETAILS: ({ details }) =>
      Object.entries(details)
        .map(([field, value]) => `${field}=${JSON.stringify(value)}`)
        .join(" "),
  });
}

export async function audit({ limit, json, ...filters }: AuditQueryInput & ListOptions): Promise<void> {
  const client = openClient();
  await printList(
    "actions",
    { limit, json },
    (page) => client.listAudit({ ...filters, ...page }),
    printEntries,
  );
}
