import { causeOf } from "./state/failures.ts";
import { toast } from "./state/toast.ts";

type Bytes = Iterable<Uint8Array> | AsyncIterable<Uint8Array>;

/** A download needs the token, so it passes through the page. Its type keeps a browser from rendering it. */
export async function saveFile(name: string, read: () => Promise<Bytes>): Promise<void> {
  try {
    // A browser can move a blob to disk, which it cannot do with an array.
    const parts: Blob[] = [];
    for await (const bytes of await read()) parts.push(new Blob([bytes as BlobPart]));
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob(parts, { type: "application/octet-stream" }));
    link.download = name;
    link.click();
    URL.revokeObjectURL(link.href);
  } catch (error) {
    toast.set({ text: causeOf(error as Error), isError: true });
  }
}
