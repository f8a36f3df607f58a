export interface HttpRequest {
  method: string;
  url: string;
  headers: Record<string, string>;
  body?: string | Uint8Array;
  signal: AbortSignal;
}

export interface HttpReply {
  status: number;
  header(name: string): string | undefined;
  body: AsyncIterable<Uint8Array>;
}

/** Sends one request, and resolves when the head of its reply has come. */
export type Transport = (request: HttpRequest) => Promise<HttpReply>;

/** Not every browser can iterate over a stream. */
async function* chunksOf(stream: ReadableStream<Uint8Array> | null): AsyncGenerator<Uint8Array> {
  const reader = stream?.getReader();
  if (!reader) return;
  try {
    for (let next = await reader.read(); !next.done; next = await reader.read()) yield next.value;
  } finally {
    reader.cancel().catch(() => {});
  }
}

export const fetchTransport: Transport = async ({ url, ...request }) => {
  const reply = await fetch(url, { ...request, cache: "no-store", redirect: "manual" } as RequestInit);
  return {
    status: reply.status,
    header: (name) => reply.headers.get(name) ?? undefined,
    body: chunksOf(reply.body),
  };
};
